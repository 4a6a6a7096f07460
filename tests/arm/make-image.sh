#!/usr/bin/env bash
# Makes an aarch64 image in manylinux's layout from Debian's packages. No Arm code runs, and no registry is needed.
# It has one Python and Debian's glibc, so it is for tests and not for wheels to publish.
set -euo pipefail

root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
mmdebstrap --quiet --variant=extract --architectures=arm64 \
  --include=bash,dash,coreutils,tar,grep,sed,debianutils,libc-bin,base-files,g++,make,python3-dev bookworm "$root"

# What the packages' own scripts would have set up.
ln -sf gcc "$root/usr/bin/cc"
ln -sf g++ "$root/usr/bin/c++"
ln -sf which.debianutils "$root/usr/bin/which"
echo 'root:x:0:0:root:/root:/bin/bash' > "$root/etc/passwd"
install -D "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$root/etc/ssl/certs/ca-certificates.crt"

packages=/usr/local/lib/python3.11/dist-packages
uv pip install --quiet --target "$root$packages" --python-version 3.11 --python-platform aarch64-manylinux_2_28 \
  --link-mode copy build auditwheel patchelf uv pip
bin=$root/opt/python/cp311-cp311/bin
mkdir -p "$bin" "$root/usr/local/bin"
ln -s /usr/bin/python3.11 "$bin/python"
ln -s cp311-cp311 "$root/opt/python/cp39-cp39"  # cibuildwheel runs its own helpers with this one.
ln -s "$packages/bin/uv" "$packages/bin/patchelf" "$root/usr/local/bin"
for tool in "$bin/pip" "$root/usr/local/bin/auditwheel"; do
  printf '#!/bin/sh\nexec /usr/bin/python3.11 -m %s "$@"\n' "${tool##*/}" > "$tool"
  chmod +x "$tool"
done
# Bytecode is the same on every architecture, and compiling it under emulation is slow.
python=$(uv python find 3.11) && "$python" -m compileall -q -s "$root" -p / "$root/usr/lib/python3.11" "$root$packages"

tar -C "$root" --exclude='./dev/*' -c . | podman import --quiet --arch arm64 \
  --change 'ENV PATH=/usr/local/bin:/usr/bin:/bin' --change 'ENV LANG=C.UTF-8' - "$1"
