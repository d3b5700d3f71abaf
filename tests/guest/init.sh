#!/bin/busybox sh
# shellcheck shell=dash
# A guest's first process. It does what the packages' own scripts would have done, brings up the
# network, and hands over to systemd if the guest is to have it.
set -e
export PATH=/usr/local/bin:/usr/sbin:/usr/bin

busybox mount -t proc proc /proc
# The applets stand in only for programs that no package brought.
busybox --install -s /usr/bin
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir -p /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
chmod 755 /
chmod 1777 /tmp /dev/shm
chmod -R go-w /root

cp /usr/share/base-passwd/passwd.master /etc/passwd
cp /usr/share/base-passwd/group.master /etc/group
sed -i 's,/bin/bash,/bin/sh,' /etc/passwd
echo /bin/sh >/etc/shells
echo guest >/etc/hostname
hostname guest
printf '127.0.0.1 localhost guest\n::1 localhost\n' >/etc/hosts

# An emulated PMU's interrupts are so slow that the kernel would lower its sample rate for good.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent

for module in /modules/*.ko; do
    [ ! -e "$module" ] || insmod "$module"
done
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0

mkdir -p /etc/dropbear
server='/usr/sbin/dropbear -F -E -R -s'
(
    until grep -qs ':0016 ' /proc/net/tcp /proc/net/tcp6; do sleep 0.2; done
    echo guest-is-up >/dev/console
) &
if ! grep -q systemd.show_status /proc/cmdline; then
    echo "::respawn:$server" >/etc/inittab
    exec busybox init
fi

mkdir -p /etc/systemd/system/multi-user.target.wants
cat >/etc/systemd/system/lab.service <<UNIT
[Service]
ExecStart=$server
IgnoreSIGPIPE=no
TasksMax=infinity
UNIT
ln -s ../lab.service /etc/systemd/system/multi-user.target.wants/
# These take half of the boot, and there is no terminal and no device to set up.
for unit in getty.target getty-static.service systemd-udev-trigger.service; do
    ln -s /dev/null /etc/systemd/system/$unit
done
# With an empty machine id this is not a "first boot", which would enable every unit there is.
: >/etc/machine-id
exec /lib/systemd/systemd --unit=multi-user.target
