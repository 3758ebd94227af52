# shellcheck shell=bash
# Installs what the test lab needs. Sourced by scripts/lab.

TOOLS=$LAB/pkg/usr/lib/android-sdk/platform-tools
STAMP=$LAB/installed-1
HOST_PACKAGES=(iproute2 procps gcc libc6-dev openssh-client rsync libwrap0 libbrotli1 liblz4-1
  libprotobuf32 libzstd1 libusb-1.0-0 libsystemd0 libtomcrypt1 libtommath1 qemu-user-static
  gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-arm-linux-gnueabihf libc6-dev-armhf-cross)

install_host_packages() {
  local state
  state=$(dpkg-query -W -f '${db:Status-Status}\n' "${HOST_PACKAGES[@]}" 2>&1 | sort -u) || true
  [[ $state == installed ]] && return
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=300 \
    --no-install-recommends install "${HOST_PACKAGES[@]}"
}

# The daemons are unpacked, not installed, so no service starts and apt's sources stay as they are.
unpack_daemons() {
  local apt=$LAB/apt uri suite deb options
  apt-get -qq update
  # shellcheck disable=SC2016
  uri=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' 'Label: Debian' | sed -n 1p)
  [[ $uri ]] || die "apt has no Debian 12 source"
  rm -rf "$apt" "$LAB/pkg"
  mkdir -p "$apt"/{lists/partial,cache,none,debs} "$LAB/bin"
  for suite in bookworm bookworm-backports; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $uri $suite main"
  done >"$apt/sources.list"
  options=(-qq -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/none"
    -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache")
  apt-get "${options[@]}" update
  (
    cd "$apt/debs" || exit
    apt-get "${options[@]}" -t bookworm-backports download adb adbd \
      android-lib{base,boringssl,cutils,log,ziparchive}
    apt-get -qq download openssh-server openssh-sftp-server dropbear-bin mksh toybox busybox-static
  )
  for deb in "$apt"/debs/*.deb; do dpkg -x "$deb" "$LAB/pkg"; done
  rm -rf "$apt"
  printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' "$LAB/pkg/$LIBS/android" "$TOOLS/adb" \
    >"$LAB/bin/adb"
  chmod +x "$LAB/bin/adb"

  # adbd also listens on vsock, which a network namespace does not confine: deny it that family.
  gcc -shared -fPIC -O2 -x c -o "$LAB/pkg/$LIBS/android/novsock.so" - <<'C'
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
int socket(int family, int type, int protocol) {
  if (family != AF_VSOCK) return syscall(SYS_socket, family, type, protocol);
  errno = EAFNOSUPPORT;
  return -1;
}
__attribute__((constructor)) static void keep_from_children(void) {
  unsetenv("LD_PRELOAD");
  unsetenv("LD_LIBRARY_PATH");
}
C
  touch "$STAMP"
}

install_all() {
  mkdir -p "$LAB"
  (
    flock 9
    install_host_packages
    [[ -e $STAMP ]] || unpack_daemons
  ) 9>"$LAB/lock" >&2 </dev/null
}
