#!/usr/bin/env bash
# Boot a throwaway systemd on a copy-on-write view of this machine, with its own processes, /dev and network.
# Usage, as root: boot_systemd.sh EMPTY_FOLDER. It runs until its child, which is that systemd, is killed.
set -euo pipefail
scratch=$1

if [[ ${2:-} != inside ]]; then
    cgroup=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)$(sed -n 's/^0:://p' /proc/self/cgroup)/airwatch-$$
    mkdir "$cgroup"
    trap 'find "$cgroup" -depth -type d -delete' EXIT
    (echo "$BASHPID" >"$cgroup/cgroup.procs" &&
        exec unshare --mount --pid --net --ipc --uts --cgroup --kill-child "$0" "$scratch" inside) || true
    exit
fi

mount -t tmpfs scratch "$scratch"
mkdir "$scratch"/{upper,work,root}
mount -t overlay root -o "lowerdir=/,upperdir=$scratch/upper,workdir=$scratch/work" "$scratch/root"
cd "$scratch/root"
# The kernel is shared, so its settings are read-only, and no unit is left that would change them.
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 dev dev
mount -t tmpfs -o mode=755 run run
cp -a /dev/{null,zero,full,random,urandom} dev
mkdir dev/{pts,shm}
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
mount -t tmpfs shm dev/shm
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
for units in usr/lib/systemd/system{,-generators} etc/systemd/system; do mount -t tmpfs -o mode=755 units "$units"; done
cp /usr/lib/systemd/system/systemd-journald.{service,socket} usr/lib/systemd/system
for target in sysinit basic; do echo '[Unit]' >"usr/lib/systemd/system/$target.target"; done
printf '[Unit]\nWants=systemd-journald.service\n' >usr/lib/systemd/system/multi-user.target
mkdir -p etc/systemd/journald.conf.d old
printf '[Journal]\nReadKMsg=no\nAudit=\n' >etc/systemd/journald.conf.d/quiet.conf
pivot_root . old
umount --lazy /old
exec setpriv --bounding-set -sys_boot,-sys_time,-sys_module \
    env -i container=test /usr/lib/systemd/systemd --system --unit multi-user.target
