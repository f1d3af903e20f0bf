#!/bin/sh
# Makes new namespaces a host named "node" with no way out, and runs a command there. `unshare` starts this.
# It stays as process 1: it reaps orphans, and its end ends everything else.
set -eu
PATH=$PATH:/usr/sbin:/sbin

ip link set lo up
ip address add 10.77.0.1/32 dev lo
hostname node
printf '%s\n' '127.0.0.1 localhost' '10.77.0.1 node' > "$TMPDIR/hosts"
printf '%s\n' 'hosts: files' 'passwd: files' 'group: files' > "$TMPDIR/nsswitch.conf"
for file in hosts nsswitch.conf; do
  [ ! -e "/etc/$file" ] || mount --bind "$TMPDIR/$file" "/etc/$file"
done
# OpenMP names files there by pid, and each namespace has the same pids.
mount -t tmpfs none /dev/shm

"$@"
exit
