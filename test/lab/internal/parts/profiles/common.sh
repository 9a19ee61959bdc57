# What every virtual machine has. A profile's own script follows it.
umask 022

# Each machine gets its name from the kernel's command line, and makes its own ID.
rm -f /etc/hostname /var/lib/dbus/machine-id
: >/etc/machine-id
: >/etc/kernel/cmdline
printf '127.0.0.1 localhost\n::1 localhost\n' >/etc/hosts

mkdir -p /media/usb
cat >/etc/fstab <<'END'
LABEL=root / ext4 defaults 0 1
LABEL=swap none swap sw 0 0
END
cat >/etc/systemd/system/media-usb.mount <<'END'
[Mount]
What=/dev/disk/by-label/KUBEFERRY
Where=/media/usb
Type=vfat
Options=ro
[Install]
WantedBy=dev-disk-by\x2dlabel-KUBEFERRY.device
END
systemctl enable media-usb.mount

install -d -m 700 /root/.ssh
install -m 600 /dev/null /root/.ssh/authorized_keys
printf 'MaxSessions 100\nLoginGraceTime 10m\n' >/etc/ssh/sshd_config.d/lab.conf
systemctl mask apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer

# A switch between processes is slow to emulate, so each runs for longer.
cat >/etc/tmpfiles.d/lab.conf <<'END'
w- /sys/kernel/debug/sched/features - - - - NO_WAKEUP_PREEMPTION
w- /sys/kernel/debug/sched/base_slice_ns - - - - 20000000
END

# The image is shared, so it has settings for every address, each tied to its link's hardware address.
each_machine() {
	for number in $(seq 11 $((10 + machines))); do
		"$1" "10.77.0.$number" "$(printf '02:00:0a:4d:00:%02x' "$number")"
	done
}

networkd_file() {
	cat >"/etc/systemd/network/$1.network" <<END
[Match]
MACAddress=$2
[Network]
Address=$1/24
Gateway=10.77.0.1
END
}

use_networkd() {
	each_machine networkd_file
	systemctl enable systemd-networkd systemd-resolved
	ln -sf ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
}

