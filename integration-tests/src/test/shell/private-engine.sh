#!/usr/bin/env bash
# Runs a Docker engine that can reach nothing, until standard input ends or has a line. Needs root.
# Its bridge, firewall rules, mounts and processes exist only in namespaces of its own.
# Usage: private-engine.sh UNPACKED_PACKAGES STATE_FOLDER. The socket is STATE_FOLDER/socket.
set -euo pipefail
packages=$1 state=$2
cgroup=${state##*/}

if (($$ != 1)); then
  status=0
  unshare --net --mount --pid --fork --kill-child --mount-proc bash "$0" "$@" || status=$?
  find /sys/fs/cgroup -depth -type d \( -name "$cgroup" -o -path "*/$cgroup/*" \) -delete 2> /dev/null || true
  rm -rf --one-file-system "$state"
  exit "$status"
fi

# Neither a system engine's files in /run nor what containerd creates in /opt may be the machine's.
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /opt
mkdir /run/bin
ln -s "$packages/usr/sbin/xtables-nft-multi" /run/bin/iptables
libraries=$(echo "$packages"/usr/lib/*-linux-gnu)
export PATH=/run/bin:$packages/usr/sbin:$packages/usr/bin:$PATH:/usr/sbin:/sbin
export LD_LIBRARY_PATH=$libraries XTABLES_LIBDIR=$libraries/xtables
ip link set lo up

cat > "$state/daemon.json" << END
{
  "hosts": ["unix://$state/socket"],
  "data-root": "$state/data",
  "deprecated-key-path": "$state/key.json",
  "cgroup-parent": "/$cgroup",
  "exec-opts": ["native.cgroupdriver=cgroupfs"],
  "iptables": false,
  "ip-forward": false,
  "ip-masq": false
}
END
dockerd --config-file "$state/daemon.json" &
head -n 1 <&0 > /dev/null &
# When this process ends, the kernel ends every other one in its namespace.
wait -n
