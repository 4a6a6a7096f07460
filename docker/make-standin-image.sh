#!/usr/bin/env bash
# Makes a build image in manylinux's layout without any image registry: Debian's
# base system, with conda-forge's Pythons and a GCC that targets glibc 2.28.
#
# usage: make-standin-image.sh [TAG]      (needs root, mmdebstrap and micromamba)
#   ENGINE    podman or docker; by default podman if it is installed
#   PYTHONS   versions to install, with t for free-threaded; cibuildwheel itself needs 3.9
#   EXTRAS    more conda-forge packages, such as "gfortran=14 rust"
set -euo pipefail

tag=${1:-localhost/allwheel-standin:latest}
engine=${ENGINE:-$(command -v podman >/dev/null && echo podman || echo docker)}
pythons=${PYTHONS:-3.9 3.10 3.11 3.12 3.13 3.14t 3.14}
extras=${EXTRAS:-}
# The label by which .ci/run knows an image that an older script made.
recipe=$(sha256sum <"$0" | cut -d " " -f 1)
ca_bundle=/etc/ssl/certs/ca-certificates.crt

for program in "$engine" mmdebstrap micromamba; do
  command -v "$program" >/dev/null || { echo "$program is not installed; install it and run this again" >&2; exit 2; }
done

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
chmod 755 "$work"
root=$work/root

echo "== base system"
# The package lists stay: like manylinux's dnf, apt-get then installs with no update first.
# With sys/single_threaded.h, C++ would need glibc 2.32, by a symbol that auditwheel does not see.
mmdebstrap --quiet --variant=apt --skip=cleanup/apt/lists \
  --include=ca-certificates,make,git,pkg-config,patch,curl,xz-utils,bzip2,unzip \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/include/*/sys/single_threaded.h' \
  bookworm "$root"
# A site that is offline usually reaches its mirrors through a CA of its own.
cp "${SSL_CERT_FILE:-$ca_bundle}" "$root$ca_bundle"

conda_environment() {  # PREFIX PACKAGE...
  local prefix=$1
  shift
  micromamba create --quiet --yes --root-prefix "$work/conda" --override-channels --channel conda-forge \
    --prefix "$root$prefix" --relocate-prefix "$prefix" "$@" >/dev/null
}
inside() {
  chroot "$root" env SSL_CERT_FILE=$ca_bundle PIP_CERT=$ca_bundle PIP_FIND_LINKS= PIP_ROOT_USER_ACTION=ignore "$@"
}

echo "== compilers"
machine=$(uname -m)
sysroot=$([ "$machine" = x86_64 ] && echo sysroot_linux-64 || echo "sysroot_linux-$machine")
# shellcheck disable=SC2086
conda_environment /opt/toolchain gcc=14 gxx=14 binutils "$sysroot=2.28" $extras

# conda-forge's libstdc++ is newer than manylinux_2_28 allows, so it is linked in and hidden.
# Libraries from before-all are searched last, so that the C library stays the sysroot's.
libc=/opt/toolchain/$machine-conda-linux-gnu/sysroot
for pair in gcc:gcc cc:gcc g++:g++ c++:g++ gfortran:gfortran; do
  [ -e "$root/opt/toolchain/bin/${pair#*:}" ] || continue
  cat > "$root/usr/local/bin/${pair%:*}" <<WRAPPER
#!/bin/sh
exec /opt/toolchain/bin/${pair#*:} -specs=/opt/toolchain/manylinux.specs -static-libstdc++ -static-libgcc "\$@" \\
  -idirafter /usr/local/include -idirafter /usr/include/$machine-linux-gnu -idirafter /usr/include
WRAPPER
  chmod +x "$root/usr/local/bin/${pair%:*}"
done
cat > "$root/opt/toolchain/manylinux.specs" <<SPECS
*link_libgcc:
+ -L$libc/lib64 -L$libc/usr/lib64 -L/usr/local/lib -L/usr/lib/$machine-linux-gnu --exclude-libs=libstdc++.a:libgcc.a:libgcc_eh.a %{!shared:--allow-shlib-undefined}

SPECS

for version in $pythons; do
  echo "== Python $version"
  abi=cp${version/./}
  prefix=/opt/python/${abi%t}-$abi
  packages=("python=${version%t}" pip)
  [[ $version != *t ]] || packages+=(python-freethreading)
  conda_environment "$prefix" "${packages[@]}"
  # Extensions get the flags of manylinux's Pythons, and no path into conda's own libraries.
  for data in "$root$prefix/lib/python$version"/_sysconfigdata_*.py; do
    cat >> "$data" <<'FLAGS'

build_time_vars.update(
    CC="gcc", CXX="g++", CFLAGS="-Wsign-compare -DNDEBUG -g -fwrapv -O3 -Wall", CPPFLAGS="", LDFLAGS="",
    LDSHARED="gcc -shared", LDCXXSHARED="g++ -shared",
)
FLAGS
  done
  inside "$prefix/bin/python" -m pip install --quiet --no-cache-dir build
  ln -s "$prefix/bin/python" "$root/usr/local/bin/python$version"
done

echo "== tools"
inside "$prefix/bin/python" -m venv /opt/tools
inside /opt/tools/bin/python -m pip install --quiet --no-cache-dir auditwheel patchelf uv
for tool in auditwheel patchelf uv; do ln -s "/opt/tools/bin/$tool" "$root/usr/local/bin/$tool"; done

echo "== import"
tar -C "$root" --exclude='./dev/*' -c . | "$engine" import \
  --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/toolchain/bin' \
  --change "ENV AUDITWHEEL_ARCH=$machine" \
  --change 'ENV LANG=C.UTF-8' --change "ENV SSL_CERT_FILE=$ca_bundle" --change "ENV PIP_CERT=$ca_bundle" \
  --change "LABEL allwheel.recipe=$recipe" \
  - "$tag" >/dev/null
echo "Made $tag. Use it with: export ALLWHEEL_IMAGE=$tag"
