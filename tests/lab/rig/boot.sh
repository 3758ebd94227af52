# shellcheck shell=bash
# Starts the lab and its devices. Sourced by scripts/lab.

# Shows a host path inside a device, read-only.
share() {
  local source=$1 target=$2
  if [[ -d $source ]]; then mkdir -p "$target"; else [[ -e $target ]] || install -D /dev/null "$target"; fi
  mount -o bind,ro "$source" "$target"
}

# Runs in the device's own namespaces, and becomes its process 1.
boot() {
  local name=$1 root=$LAB_RUN/$1/root paths=("/$LIBS" /usr/lib64) path
  [[ $name != openssh ]] || paths=(/usr)
  [[ $name == dropbear ]] || mapfile -t -O ${#paths[@]} paths <"$LAB_RUN/python-paths"
  for path in "${paths[@]}"; do [[ ! -e $path ]] || share "$path" "$root$path"; done
  share "$LAB/pkg" "$root/opt/pkg"
  mount -t proc proc "$root/proc"
  mount -t tmpfs -o mode=755 dev "$root/dev"
  cp -a /dev/{null,zero,full,random,urandom,tty} "$root/dev/"
  mkdir "$root/dev/pts"
  mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
  ln -s pts/ptmx /proc/self/fd "$root/dev/"
  ln -s fd/0 "$root/dev/stdin" && ln -s fd/1 "$root/dev/stdout" && ln -s fd/2 "$root/dev/stderr"
  hostname "$name"
  [[ $name == phone* ]] || exec env -i --default-signal "$(command -v chroot)" "$root" /bin/sh /init
  for path in aarch64-linux-gnu arm-linux-gnueabihf; do share "/usr/$path/lib" "$root/usr/lib/$path"; done
  exec unshare --map-root-user --mount bash "$SELF" --boot-phone "$name"
}

# In a user namespace, whose binfmt_misc is the phone's own. A second one drops root.
boot_phone() {
  local formats=/proc/sys/fs/binfmt_misc cpu
  mount -t binfmt_misc none $formats
  for cpu in aarch64 arm; do grep ^: "/usr/lib/binfmt.d/qemu-$cpu.conf" >$formats/register; done
  exec env -i --default-signal PATH=/system/bin TMPDIR=/data/local/tmp "$(command -v unshare)" \
    --map-user=2000 --map-group=2000 --root="$LAB_RUN/$1/root" /bin/sh /init
}

listening() { [[ $(ss -Hltn "sport = :$1") ]]; }

wait_until() {
  for _ in {1..1200}; do "$@" && return; sleep 0.025; done
  return 1
}

online() {
  adb connect "$1" >/dev/null
  [[ $(adb -s "$1" get-state 2>&1) == device ]]
}

power_on() {
  setsid unshare --mount --uts --pid --fork bash "$SELF" --boot "$1" \
    </dev/null >"$LAB_RUN/$1/log" 2>&1 &
  echo $! >"$LAB_RUN/$1/pid"
  disown
}

await_device() {
  local name=$1 port
  port=$(port_of "$name")
  wait_until listening "$port" || die "$name did not start: $(tail -5 "$LAB_RUN/$name/log")"
  if [[ $name == phone* ]]; then
    wait_until online "127.0.0.1:$port" || die "$name stays offline"
    LAB_SERIALS+="${LAB_SERIALS:+ }127.0.0.1:$port"
    echo "  $name: {kind: adb, serial: '127.0.0.1:$port'}"
  else
    echo "  $name: {kind: ssh, host: 127.0.0.1, port: $port, user: root," \
      "key: '$LAB_SSH_KEY', known_hosts: '$LAB_KNOWN_HOSTS'}"
  fi >>"$LAB_RUN/lab.yml"
}

# Process 1 of the lab. When it exits, the kernel ends whatever the devices left running.
inside() {
  local phones=$1 name names=() index
  shift
  ip link set lo up
  [[ ! -d /dev/bus/usb ]] || mount -t tmpfs none /dev/bus/usb # keep real phones out of the lab
  unset ADB_SERVER_SOCKET ANDROID_SERIAL ANDROID_ADB_SERVER_{HOST,ADDRESS,PORT} SSH_AUTH_SOCK
  export PATH=$LAB/bin:$PATH LAB_SERIALS='' LAB_SSH_KEY=$LAB_RUN/id_ed25519 ADB_MDNS=0
  export LAB_KNOWN_HOSTS=$LAB_RUN/known_hosts LAB_SSH_CONFIG=$LAB_RUN/ssh_config
  export MLBENCH_LEASE_DIR=$LAB_RUN/leases
  mkdir "$LAB_RUN"/{adb,openssh,dropbear}
  mkdir -m 1777 "$MLBENCH_LEASE_DIR"
  printf 'version: 1\ndevices:\n' >"$LAB_RUN/lab.yml"
  ssh-keygen -q -t ed25519 -N '' -C '' -f "$LAB_SSH_KEY"
  printf '%s\n' 'Host openssh' '  Port 2201' 'Host dropbear' '  Port 2202' 'Host *' \
    '  HostName 127.0.0.1' '  User root' "  IdentityFile \"$LAB_SSH_KEY\"" '  IdentitiesOnly yes' \
    "  UserKnownHostsFile \"$LAB_KNOWN_HOSTS\"" '  BatchMode yes' >"$LAB_SSH_CONFIG"

  HOME=$LAB_RUN/adb setsid adb server nodaemon </dev/null >"$LAB_RUN/adb/log" 2>&1 &
  disown
  find_python
  make_phone_template
  for ((index = 1; index <= phones; index++)); do
    names+=("phone$index")
    mkdir "$LAB_RUN/phone$index"
    make_phone "phone$index"
  done
  make_openssh
  make_dropbear
  names+=(openssh dropbear)
  for name in "${names[@]}"; do power_on "$name"; done
  wait_until listening 5037 || die "the adb server did not start: $(tail -5 "$LAB_RUN/adb/log")"
  for name in "${names[@]}"; do await_device "$name"; done
  "$@"
}
