# The conditions of RHEL under a hardening baseline.
keyfile() {
	install -m 600 /dev/stdin "/etc/NetworkManager/system-connections/$1.nmconnection" <<END
[connection]
id=$1
type=ethernet
[ethernet]
mac-address=$2
[ipv4]
method=manual
address1=$1/24,10.77.0.1
[ipv6]
method=link-local
END
}
each_machine keyfile
: >/etc/resolv.conf

cat >>/etc/fstab <<'END'
tmpfs /tmp tmpfs noexec,nosuid,nodev,mode=1777 0 0
/var /var none bind,noexec,nosuid,nodev 0 0
END
echo 'session optional pam_umask.so umask=077' >>/etc/pam.d/common-session
echo 'Defaults secure_path=/sbin:/bin:/usr/sbin:/usr/bin' >/etc/sudoers.d/rhel

# These are the rules that RHEL turns on.
mkdir -p /etc/fapolicyd/rules.d
for number in 10 20 21 30 40 41 42 70 72 90 95; do
	cp /usr/share/fapolicyd/sample-rules/$number-*.rules /etc/fapolicyd/rules.d
done
systemctl enable fapolicyd

# Debian's policy, unlike Red Hat's, does not let firewalld start.
semanage permissive --noreload --add firewalld_t

echo 'security=selinux enforcing=1' >/etc/kernel/cmdline
sed -i 's/^SELINUX=.*/SELINUX=enforcing/' /etc/selinux/config
rm -f /.autorelabel
