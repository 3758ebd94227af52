# shellcheck shell=sh disable=SC2154,SC3013
# Installs apks/*/*, runs `am instrument` with the arguments, and copies the files to pull.
# Expects: packages, app, install_flags, and files (one on each line).

lacks() { echo "the device lacks $*" >&2; exit 78; }
one_line() { while read -r line || [ -n "$line" ]; do printf '%s ' "$line"; done; }

true >crash.log
command -v pm >/dev/null || lacks "Android's package manager. Choose a phone, with {kind: adb}."

# An earlier install may have another signature, a later version, or stale files.
for package in $packages; do pm uninstall "$package" >/dev/null 2>&1 || true; done

for apk in apks/*/*; do
  # shellcheck disable=SC2086
  said=$(pm install $install_flags "$PWD/$apk" 2>&1 | one_line) || true
  case " $said" in
    *' Success '*) ;;
    *_INSUFFICIENT_STORAGE* | *'not enough space'*) lacks "room for ${apk##*/}. pm says: $said" ;;
    *_USER_RESTRICTED* | *_VERIFICATION_* | *_ABORTED*)
      lacks "consent to install ${apk##*/}. Allow installs over USB. pm says: $said" ;;
    *_UPDATE_INCOMPATIBLE* | *_VERSION_DOWNGRADE* | *_DUPLICATE_PERMISSION* | *_CONFLICTING_PROVIDER*)
      lacks "a clean slate for ${apk##*/}. Uninstall the app in its way. pm says: $said" ;;
    *_INTERNAL_ERROR* | *_MEDIA_UNAVAILABLE*) lacks "a working installer. pm says: $said" ;;
    *INSTALL_* | *'Failed to parse'*) echo "cannot install ${apk##*/}: $said" >&2; exit 1 ;;
    *) lacks "a working installer. Restart it. pm says: $said" ;;
  esac
done

true >.started
since=$(date +%s)
code=0
am instrument -w -r "$@" || code=$?
logcat -b crash -d -v threadtime -T "$since.000" 2>/dev/null | tail -n 2000 >crash.log || true

# A file that is missing is reported by `pull`. One from before the tests counts as missing.
mkdir pulled
printf '%s\n' "$files" | while IFS= read -r file; do
  case $file in
    '') ;;
    /*)
      (cd "${file%/*}/" && find "./${file##*/}" -type f) | while IFS= read -r found; do
        [ .started -nt "${file%/*}/$found" ] ||
          { mkdir -p "pulled/${found%/*}" && cp "${file%/*}/$found" "pulled/$found"; }
      done
      ;;
    *) run-as "$app" tar -cf - -C "$(dirname "./$file")" "./${file##*/}" </dev/null | tar -xf - -C pulled ;;
  esac
done >&2 || true
exit $code
