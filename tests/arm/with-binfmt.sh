#!/usr/bin/env bash
# Runs a command so that aarch64 programs start under QEMU. The machine's own binfmt_misc is left alone:
# the registration lives in a private namespace, which needs root and Linux 6.7 or newer.
set -euo pipefail

if [ -z "${_IN_NAMESPACE:-}" ]; then
  unshare --user --mount sleep infinity &
  holder=$!
  trap 'kill "$holder"' EXIT
  while [ "$(readlink "/proc/$holder/ns/user")" = "$(readlink /proc/self/ns/user)" ]; do sleep 0.05; done
  # Containers need more ids than unshare's --map-root-user gives.
  for map in uid_map gid_map; do echo "0 0 65536" > "/proc/$holder/$map"; done
  _IN_NAMESPACE=1 nsenter --target "$holder" --user --mount --wd="$PWD" "$0" "$@"
  exit
fi
private=$(mktemp -d)
mount -t binfmt_misc none "$private"
trap 'umount "$private"; rmdir "$private"' EXIT
magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
echo ":aarch64:M::$magic:$mask:$(command -v qemu-aarch64-static):FP" > "$private/register"
"$@"
