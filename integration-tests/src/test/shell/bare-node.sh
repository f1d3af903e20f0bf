#!/usr/bin/env bash
# Runs a command as on a strict cluster node: no Java, no checkout, no home, no user name, no variables, and no folder
# that is both writable and executable. Needs root, and a mount namespace of its own.
# Usage: bare-node.sh PREFIX TORCH CHECKOUT [NAME=VALUE...] COMMAND... They appear as /opt/"a tool", /opt/torch and empty.
set -euo pipefail

mount -t tmpfs tmpfs /opt
mkdir "/opt/a tool" /opt/torch /opt/bin
mount --bind -o ro "$1" "/opt/a tool"
mount --bind -o ro "$2" /opt/torch
ln -s "../a tool/bin/muster" /opt/bin/muster
cd /
for hidden in "$3" /usr/lib/jvm /tmp /var/tmp /dev/shm; do
  [[ ! -d $hidden ]] || mount -t tmpfs -o noexec tmpfs "$hidden"
done
shift 3
exec setpriv --reuid=54321 --regid=54321 --clear-groups env -i PATH=/opt/bin:/opt/torch/bin "$@"
