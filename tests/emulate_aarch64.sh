#!/usr/bin/env bash
# usage: emulate_aarch64.sh COMMAND...
# Runs the command where the kernel starts every aarch64 program under QEMU, as tests and workers start others.
set -euo pipefail

QEMU_LD_PREFIX=$(realpath "$(dirname "$0")/../build/aarch64-libraries")
# The default model authenticates pointers, which is slow to emulate.
export QEMU_LD_PREFIX QEMU_CPU=neoverse-n1
# Before GLib 2.76, its own allocator can deadlock in a QEMU that forks while it has threads.
export G_SLICE=always-malloc

if [[ $(uname -m) == aarch64 || -e /proc/sys/fs/binfmt_misc/qemu-aarch64 ]]; then
    exec "$@"
fi

# Since Linux 6.7, a user namespace can have a binfmt_misc of its own, so the machine's is left alone.
register() {
    local elf='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
    local mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc &&
        echo ":qemu-aarch64:M::$elf:$mask:$(command -v qemu-aarch64):P" >/proc/sys/fs/binfmt_misc/register
}
export -f register
in_namespace=(unshare --map-root-user --mount bash -c)
if ! "${in_namespace[@]}" register; then
    echo "$0: this needs Linux 6.7 and user namespaces, or else the package qemu-user-binfmt" >&2
    exit 1
fi
# As root, nginx would change to a user that the namespace lacks.
exec "${in_namespace[@]}" 'register && exec "$@"' - unshare --map-user=nobody --map-group=nogroup "$@"
