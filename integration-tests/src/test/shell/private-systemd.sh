#!/usr/bin/env bash
# Runs a systemd that starts muster.service alone, until standard input ends or has a line. Needs root.
# It has namespaces of its own, and sees the machine's files read-only and none of its units.
# Usage: private-systemd.sh PREFIX FOLDER. PREFIX becomes /usr/local; FOLDER has etc/muster, and gets var/lib and output.
set -euo pipefail
prefix=$1 folder=$2

case ${3:-} in
  "")
    exec unshare --mount bash "$0" "$prefix" "$folder" outside
    ;;
  outside)
    mount -t tmpfs tmpfs /sys/fs/cgroup
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    cgroup=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/muster-test-$$
    mkdir "$cgroup"
    (
      echo "$BASHPID" > "$cgroup/cgroup.procs"
      exec unshare --cgroup --ipc --uts --mount --pid --fork --kill-child --mount-proc bash "$0" "$prefix" "$folder" inside
    ) < /dev/null &
    echo "namespaces of pid $!"
    head -n 1 > /dev/null
    disown
    kill -KILL $!
    until grep -q 'populated 0' "$cgroup/cgroup.events"; do sleep 0.05; done
    find "$cgroup" -depth -type d -delete
    ;;
  inside)
    mount -t tmpfs tmpfs /run
    units=/run/units
    mkdir -p "$units/muster.service.d" /run/{upper,work,output} "$folder/var/lib" "$folder/output"
    mount --bind "$folder/output" /run/output
    cp -r "$folder/etc/muster" /run/upper
    : > /run/upper/machine-id
    : > /run/upper/fstab
    mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work /etc
    cp "$prefix/share/muster/systemd/muster.service" "$units"
    # There is no journal.
    printf '[Service]\nStandardOutput=append:/run/output/log\n' > "$units/muster.service.d/log.conf"
    printf '[Unit]\nDefaultDependencies=no\n' | tee "$units"/{sysinit,basic,shutdown}.target > "$units/test.target"
    echo Wants=muster.service >> "$units/test.target"
    mount --bind "$prefix" /usr/local
    mount --bind "$folder/var/lib" /var/lib
    for scratch in /tmp /var/tmp /dev/shm; do mount -t tmpfs tmpfs "$scratch"; done
    # The first process would raise the whole machine's limits, and take over its console.
    mount --bind -o ro /proc/sys /proc/sys
    for device in /dev/{console,kmsg,tty0}; do [[ ! -e $device ]] || mount --bind /dev/null "$device"; done
    mount -t sysfs -o ro sysfs /sys
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    for shared in /dev /; do mount -o remount,bind,ro "$shared"; done
    # As on a host, or credentials would not reach the service. These mounts are already cut off from the machine's.
    mount --make-rshared /
    cd /
    exec setpriv --bounding-set=-sys_boot,-sys_module,-sys_time,-sys_rawio,-sys_tty_config \
      env -i container=muster-test SYSTEMD_UNIT_PATH="$units" SYSTEMD_GENERATOR_PATH=/run/none \
      /lib/systemd/systemd --system --unit=test.target --log-target=console
    ;;
esac
