# Debian 13 as it comes, with zram beside the swap disk.
use_networkd
if command -v iptables; then
	echo 'a package has brought iptables' >&2
	exit 1
fi
