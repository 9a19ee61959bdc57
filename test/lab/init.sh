#!/bin/sh
# PID 1 of a host until it becomes systemd.
set -eu

# Only the net sysctls belong to the host; the rest are the machine's.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys

mkdir /run/lab
# cover FILE TEXT shows TEXT in place of /proc/FILE.
cover() {
	[ -e "/proc/$1" ] || return 0
	echo "$2" >"/run/lab/${1##*/}"
	mount --bind "/run/lab/${1##*/}" "/proc/$1"
}

# The kubelet stops unless it finds these values or can set them.
cover sys/vm/overcommit_memory 1
cover sys/vm/panic_on_oom 0
cover sys/kernel/panic 10
cover sys/kernel/panic_on_oops 1
cover sys/kernel/keys/root_maxkeys 1000000
cover sys/kernel/keys/root_maxbytes 25000000

cover swaps "$(head -n 1 /proc/swaps)"
# The kubelet and the journal tell one boot from the next by this.
cover sys/kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"

mount --make-rshared /
exec env container=kubeferry-lab /sbin/init
