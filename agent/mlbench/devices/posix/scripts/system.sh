# shellcheck shell=sh disable=SC2016,SC3040
# Prints what the device is and what its shell can do, each part after `=mlbench=NAME`.

_part() { echo "=mlbench=$1"; }
_show() { [ -r "$1" ] && cat "$1"; }

_part missing
for _tool in cat chmod cp find grep mkdir mv readlink rm stat tar tee touch; do
  command -v $_tool >/dev/null || echo $_tool
done
_part linux; [ -r /proc/self/stat ] && stat -c yes /
# That of Android 11 and 12 always forks, and reports success at once unless it has -w.
_part setsid
for _way in setsid 'setsid -w'; do
  (exec $_way sh -c 'exit 7') 2>/dev/null
  [ $? != 7 ] || { echo "$_way"; break; }
done
# That of Android 6 runs nothing, and succeeds.
_part batches; find /dev/null -exec echo {} +
_part pipefail; (set -o pipefail) && echo yes
_part bash; command -v bash
_part bytewise; echo "${KSH_VERSION-}${BASH_VERSION-}"
_part as_file; [ "${KSH_VERSION-}" ] && echo "echo yes" | sh /proc/self/fd/0
_part home; [ -w "$HOME" ] && _print "$HOME"
_part user; _print "${USER:-${LOGNAME-}}"
_part android_tmp; [ -w /data/local/tmp ] && echo yes
_part properties; [ -x /system/bin/getprop ] && /system/bin/getprop
_part boot; read -r _boot </proc/sys/kernel/random/boot_id && echo "$_boot"
_part uname; uname -sm
_part armhf; [ -e /lib/ld-linux-armhf.so.3 ] && echo yes
_part cpuinfo; [ -x /system/bin/getprop ] || cat /proc/cpuinfo
_part board; _show /proc/device-tree/model
_part gpus
for _file in /sys/class/drm/renderD*/device/uevent /proc/driver/nvidia/gpus/*/information; do
  _show "$_file"
done
_part chips; _show /proc/device-tree/compatible
_part os_release; _show /etc/os-release
