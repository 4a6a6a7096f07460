#!/usr/bin/env bash
# Makes a build image in manylinux's layout without any image registry, with conda-forge's Pythons and a GCC that
# targets glibc 2.28.
#
# usage: make-standin-image.sh [TAG]      (needs root and micromamba)
#   BASE      glibc-2.28, the default: programs run on the official image's C library, and there is no package manager
#             debian: Debian 12, with apt and a newer C library (needs mmdebstrap)
#   ENGINE    podman or docker; by default podman if it is installed
#   PYTHONS   versions to install, with t for free-threaded; cibuildwheel itself needs 3.9
#   EXTRAS    more conda-forge packages, such as "gfortran=14 rust"
set -euo pipefail

base=${BASE:-glibc-2.28}
programs=(micromamba)
case $base in
  glibc-2.28) name=allwheel-standin pythons="3.9 3.11 3.12 3.14t 3.14" ;;
  debian) name=allwheel-standin-debian pythons="3.9 3.11 3.12" programs+=(mmdebstrap) ;;
  *) echo "BASE must be glibc-2.28 or debian, not '$base'" >&2; exit 2 ;;
esac
tag=${1:-localhost/$name:latest}
engine=${ENGINE:-$(command -v podman >/dev/null && echo podman || echo docker)}
pythons=${PYTHONS:-$pythons}
extras=${EXTRAS:-}
ca_bundle=/etc/ssl/certs/ca-certificates.crt
machine=$(uname -m)
libc=/opt/toolchain/$machine-conda-linux-gnu/sysroot

for program in "$engine" "${programs[@]}"; do
  command -v "$program" >/dev/null || { echo "$program is not installed; install it and run this again" >&2; exit 2; }
done

recipe=$({ cat "$0"; echo "$base $pythons $extras"; } | sha256sum | cut -d " " -f 1)
made_by=$("$engine" image inspect --format '{{index .Config.Labels "allwheel.recipe"}}' "$tag" 2>/dev/null || true)
if [ "$made_by" = "$recipe" ]; then
  echo "$tag is up to date. Use it with: export ALLWHEEL_IMAGE=$tag"
  exit
fi

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
chmod 755 "$work"
root=$work/root

conda_environment() {  # PREFIX PACKAGE...
  local prefix=$1
  shift
  micromamba create --quiet --yes --root-prefix "$work/conda" --override-channels --channel conda-forge \
    --prefix "$root$prefix" --relocate-prefix "$prefix" "$@" >/dev/null
}
inside() {
  chroot "$root" /usr/bin/env SSL_CERT_FILE=$ca_bundle PIP_CERT=$ca_bundle PIP_FIND_LINKS= PIP_ROOT_USER_ACTION=ignore "$@"
}

install_compilers() {
  local sysroot=sysroot_linux-${machine/x86_64/64}
  # shellcheck disable=SC2086
  conda_environment /opt/toolchain gcc=14 gxx=14 binutils "$sysroot=2.28" $extras
}

install_debian() {
  # The package lists stay: like manylinux's dnf, apt-get then installs with no update first.
  # With sys/single_threaded.h, C++ would need glibc 2.32, by a symbol that auditwheel does not see.
  mmdebstrap --quiet --variant=apt --skip=cleanup/apt/lists \
    --include=ca-certificates,make,git,pkg-config,patch,curl,xz-utils,bzip2,unzip \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/include/*/sys/single_threaded.h' \
    bookworm "$root"
}

# The compilers' sysroot is AlmaLinux 8's glibc, and conda-forge's programs run on it.
install_glibc_2_28() {
  conda_environment /opt/base bash coreutils diffutils findutils gawk grep sed which make git pkg-config patch curl \
    tar gzip xz bzip2 unzip
  mkdir -p "$root"/{dev,etc/ssl/certs,proc,root,tmp,usr/bin,usr/lib,usr/local/bin,usr/sbin,var/tmp}
  chmod 1777 "$root/tmp" "$root/var/tmp"
  for folder in bin lib lib64 sbin; do ln -s "usr/$folder" "$root/$folder"; done
  cp -a "$root$libc/lib64/." "$root/usr/lib64"
  mkdir "$root/usr/lib/locale"
  cp -a "$root$libc/usr/lib/locale/C.utf8" "$root/usr/lib/locale"
  cp -L "$root"/opt/toolchain/lib/{libgcc_s.so.1,libstdc++.so.6,libgomp.so.1} "$root/usr/lib64"
  [ "$machine" = x86_64 ] || ln -s "../lib64/ld-linux-$machine.so.1" "$root/usr/lib"
  for program in "$root"/opt/base/bin/* "$root$libc"/usr/bin/{getconf,ldd}; do
    ln -sf "${program#"$root"}" "$root/usr/bin"
  done
  ln -sf bash "$root/usr/bin/sh"
  cp "$root$libc/sbin/ldconfig" "$root/usr/sbin"
  echo 'root:x:0:0::/root:/bin/bash' >"$root/etc/passwd"
  echo 'root:x:0:' >"$root/etc/group"
  printf '%s\n' /usr/local/lib /usr/local/lib64 >"$root/etc/ld.so.conf"
  chroot "$root" /usr/sbin/ldconfig
  # For pip, below. The engine replaces them in a container.
  cp /etc/{hosts,resolv.conf} "$root/etc"
  cp -a /dev/{null,urandom} "$root/dev"
}

echo "== base system and compilers"
if [ "$base" = debian ]; then
  install_debian
  install_compilers
else
  install_compilers
  install_glibc_2_28
fi
# A site that is offline usually reaches its mirrors through a CA of its own.
cp "${SSL_CERT_FILE:-$ca_bundle}" "$root$ca_bundle"

# conda-forge's libstdc++ is newer than manylinux_2_28 allows, so it is linked in and hidden.
# Libraries from before-all are searched last, so that the C library stays the sysroot's.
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
