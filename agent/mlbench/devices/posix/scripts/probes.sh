# shellcheck shell=sh disable=SC2010,SC2154
# Answers each word of $questions, under a heading. It changes nothing that outlasts it.
# Expects: workdir, and what a question's comment names.

export LC_ALL=C

has() { command -v "$1" >/dev/null; }

ask_space() { df -Pk "$workdir" || df -k "$workdir"; }

# Expects: bytes. `df` shows no lack of inodes or quota, no read-only mount and no bad disk.
ask_write() {
  printf "%${bytes}s" x >"$workdir/.probe.$$" || echo "I/O error"
  rm -f "$workdir/.probe.$$" 2>/dev/null
} 2>&1

ask_read() { { find "$workdir"/run-* -type f -exec cat {} ';' >/dev/null; } 2>&1 | tail -n 20; }

ask_limits() { cat /proc/self/limits; }

ask_boot() {
  has getprop || return
  state=$(getprop sys.boot_completed)
  echo "=$state"
  [ "$state" = 1 ] || { getprop init.svc.zygote; getprop init.svc.bootanim; }
}

ask_battery() { has dumpsys && dumpsys battery; }

ask_thermal() { has dumpsys && dumpsys thermalservice; }

# A phone's zones also hold trip points and currents, so there only Android is believed.
# A Jetson's power chip is no thermometer: it reads 100 °C until it raises an alarm.
ask_zones() {
  has dumpsys || for zone in /sys/class/thermal/thermal_zone*; do
    read -r kind <"$zone/type" || kind=''
    read -r value <"$zone/temp" && [ "$kind $value" != "PMIC-Die 100000" ] && echo "$value"
  done
}

# A Raspberry Pi's firmware lowers the clocks without telling the kernel.
ask_cooling() {
  has dumpsys && return
  for cooler in /sys/class/thermal/cooling_device*; do
    read -r kind <"$cooler/type" && read -r state <"$cooler/cur_state" && echo "cooler $kind $state"
  done
  for flags in /sys/devices/platform/soc*/*firmware/get_throttled; do
    read -r state <"$flags" && echo "firmware $state"
  done
}

ask_supply() {
  has dumpsys || for supply in /sys/class/power_supply/*; do
    read -r kind <"$supply/type" && [ "$kind" = Battery ] && ! grep -q Device "$supply/scope" &&
      cat "$supply/uevent" && break
  done
}

ask_mounts() { cd "$workdir" && pwd -P && cat /proc/mounts; }

# Expects: program. Lists descriptors that write to it. The case's own processes are gone by now.
ask_writers() {
  case $program in /*) start=$program ;; *) start=$workdir/ ;; esac
  ls -l /proc/[0-9]*/fd | grep '^l.w' | grep -F -- "-> $start" | grep -F -- "/${program##*/}"
}

ask_kernel() { cat /proc/uptime; dmesg | grep -i 'killed process' | tail -n 5; }

# Expects: seconds.
ask_crashes() { logcat -b crash -d -v threadtime -T "$(($(date +%s) - seconds)).000" | tail -n 2000; }

# Expects: process. Only a debug build of Android lets the shell read these.
ask_tombstone() {
  for name in $(ls -t /data/tombstones | grep -v '\.pb$' | head -n 5); do
    grep -q "^pid: $process, " "/data/tombstones/$name" || continue
    head -c 1048576 "/data/tombstones/$name"
    return
  done
}

for question in $questions; do
  echo
  echo "--mlbench--$question"
  "ask_$question"
done 2>/dev/null </dev/null
