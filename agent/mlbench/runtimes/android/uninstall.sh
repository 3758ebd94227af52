# shellcheck shell=sh
# Removes the packages that the arguments name, which also stops their processes.

command -v pm >/dev/null || set --
for package; do
  pm uninstall "$package" >/dev/null 2>&1 || true
  # What is left in /data was ours. A system app keeps its own copy elsewhere.
  case $(pm path "$package" 2>/dev/null) in
    package:/data/*) echo "cannot uninstall $package" >&2; exit 1 ;;
  esac
done
