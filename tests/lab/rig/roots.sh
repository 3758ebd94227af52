# shellcheck shell=bash
# Builds each device's file system. Sourced by scripts/lab.

port_of() {
  case $1 in
    phone*) echo $((6000 + ${1#phone})) ;; # above the range that adb scans for emulators
    openssh) echo 2201 ;;
    dropbear) echo 2202 ;;
  esac
}

packaged() { find "$LAB/pkg/bin" "$LAB/pkg/usr/bin" "$LAB/pkg/usr/sbin" -name "$1" -print -quit; }

# Finds the project's Python, and lists the paths that a device must see to run it.
find_python() {
  PYTHON=${VIRTUAL_ENV:-$PROJECT/.venv}/bin/python3
  [[ -x $PYTHON ]] || PYTHON=$(python3 -c 'import sys; print(sys.executable)')
  "$PYTHON" -I - >"$LAB_RUN/python-paths" <<'PY'
import os, sys, sysconfig
paths = {sys.prefix, sys.base_prefix}
if "/usr" in paths:  # all of it would give a phone the host's commands
    paths.remove("/usr")
    paths |= {sysconfig.get_path("stdlib"), os.path.realpath(sys.executable), "/usr/bin/python3"}
if os.path.islink(sys.executable) and os.path.isabs(target := os.readlink(sys.executable)):
    paths |= set() if any(target.startswith(path) for path in paths) else {target}
print(*sorted(paths), sep="\n")
PY
}

# link_applets PROGRAM NAME... makes the links beside it. One `ln` each would take a second.
link_applets() {
  "$PYTHON" -IS - "$@" <<'PY'
import os, sys
folder, program = os.path.split(sys.argv[1])
for name in set(sys.argv[2:]) - {program}:
    os.symlink(program, f"{folder}/{name}")
PY
}

add_python() { printf '#!/bin/sh\nexec "%s" "$@"\n' "$PYTHON" >"$1" && chmod +x "$1"; }

# A device's storage is a file system of its own, so that a test can fill it.
add_storage() {
  mkdir -p "$1"
  mount -t tmpfs -o size=4g,mode=755 storage "$1"
  echo >"$1/.in-use" # an empty one cannot be shrunk until it is full
}

# Process 1 of a device. It restarts the daemon when asked to through a pipe.
add_init() {
  mkfifo "$1/run/start"
  printf 'while :; do %s; cat /run/start; done\n' "$2" >"$1/init"
}

make_base() {
  local root=$1 cpus=sys/devices/system/cpu file
  mkdir -p "$root"/{dev,proc,etc,opt/pkg,run/sshd,tmp,usr/lib64,"$LIBS","$cpus"}
  chmod 1777 "$root/tmp"
  ln -s usr/lib usr/lib64 "$root"
  printf '%s\n' 'root:*:0:0::/root:/bin/sh' 'sshd:*:100:65534::/run/sshd:/bin/false' \
    'shell:*:2000:2000::/:/bin/sh' >"$root/etc/passwd"
  printf '%s\n' root:x:0: shell:x:2000: nogroup:x:65534: >"$root/etc/group"
  # /sys is a plain folder: tests put sensors in it, and nothing reaches the host's clocks.
  for file in kernel_max online possible present; do cat "/$cpus/$file" >"$root/$cpus/$file"; done
}

make_phone_template() {
  local root=$LAB_RUN/phone-template
  make_base "$root"
  mkdir -p "$root"/{system/bin,stand-ins}
  ln -s system/bin "$root/bin"
  ln -s aarch64-linux-gnu/ld-linux-aarch64.so.1 arm-linux-gnueabihf/ld-linux-armhf.so.3 \
    "$root/usr/lib"
  cp "$(packaged toybox)" "$root/system/bin/toybox"
  # shellcheck disable=SC2046
  link_applets "$root/system/bin/toybox" $("$root/system/bin/toybox")
  cp --remove-destination "$(packaged mksh)" "$root/system/bin/sh"
  install "$PROJECT"/tests/lab/rig/android/* "$root/system/bin"
  add_python "$root/system/bin/python3"
  [[ -z ${LAB_PHONE_BIN-} ]] || cp -a --remove-destination "$LAB_PHONE_BIN/." "$root/system/bin"
}

make_phone() {
  local name=$1 root=$LAB_RUN/$1/root android=/opt/pkg/$LIBS/android
  local abis=arm64-v8a,armeabi-v7a,x86_64
  ((${name#phone} % 2)) || abis=armeabi-v7a,x86_64
  cp -a "$LAB_RUN/phone-template" "$root"
  add_storage "$root/data"
  mkdir -p "$root/data/local/tmp"
  printf '%s\n' "ro.serialno=$name" ro.product.model=LabPhone "ro.product.cpu.abi=${abis%%,*}" \
    "ro.product.cpu.abilist=$abis" ro.soc.model=LabChip ro.build.version.release=14 \
    ro.build.version.sdk=34 sys.boot_completed=1 >"$root/system/build.prop"
  add_init "$root" "ADBD_PORT=$(port_of "$name") LD_LIBRARY_PATH=$android \
    LD_PRELOAD=$android/novsock.so /opt/pkg/usr/lib/android-sdk/platform-tools/adbd"
}

make_board() {
  make_base "$1"
  add_storage "$1/root"
  install -D -m 600 "$LAB_SSH_KEY.pub" "$1/root/.ssh/authorized_keys"
}

make_openssh() {
  local root=$LAB_RUN/openssh/root
  make_board "$root"
  ln -s usr/bin usr/sbin "$root"
  cp -a /etc/alternatives "$root/etc/"
  mkdir "$root/opt/bin"
  add_python "$root/opt/bin/python3"
  ssh-keygen -q -t ed25519 -N '' -C '' -f "$root/etc/host_key"
  echo "[127.0.0.1]:2201 $(cat "$root/etc/host_key.pub")" >>"$LAB_KNOWN_HOSTS"
  printf '%s\n' 'ListenAddress 127.0.0.1:2201' 'HostKey /etc/host_key' 'PidFile none' \
    'PasswordAuthentication no' 'Subsystem sftp /opt/pkg/usr/lib/openssh/sftp-server' \
    'SetEnv PATH=/opt/bin:/usr/bin:/usr/sbin' >"$root/etc/sshd_config"
  add_init "$root" '/opt/pkg/usr/sbin/sshd -D -e -f /etc/sshd_config'
}

make_dropbear() {
  local root=$LAB_RUN/dropbear/root
  make_board "$root"
  mkdir "$root/bin"
  cp "$(packaged busybox)" "$root/bin/"
  # shellcheck disable=SC2046
  link_applets "$root/bin/busybox" $("$root/bin/busybox" --list)
  "$(packaged dropbearkey)" -t ed25519 -f "$root/etc/host_key" 2>/dev/null |
    awk '/^ssh-/ {print "[127.0.0.1]:2202", $1, $2}' >>"$LAB_KNOWN_HOSTS"
  add_init "$root" '/opt/pkg/usr/sbin/dropbear -F -E -s -r /etc/host_key -p 127.0.0.1:2202'
}
