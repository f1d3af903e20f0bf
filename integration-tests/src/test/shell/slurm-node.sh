#!/usr/bin/env bash
# Runs one program as a node of the tests' Slurm cluster, under a host name and a hosts file of its own.
# Usage: slurm-node.sh NAME HOSTS_FILE PROGRAM [ARGUMENT...], in new UTS, mount and PID namespaces.
set -euo pipefail

hostname "$1"
mount --bind "$2" /etc/hosts
mount -t tmpfs tmpfs /run
# OpenMP registers there by pid, and two nodes' ranks with the same pid would abort each other.
mount -t tmpfs tmpfs /dev/shm
shift 2
# Not exec: the first process has to collect the orphans of job steps. Bash would give a background program no input.
"$@" <&0 &
wait $!
