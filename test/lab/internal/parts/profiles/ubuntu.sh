# The conditions of Ubuntu under the CIS benchmark.
use_networkd

cat >/etc/sysctl.conf <<'END'
net.ipv4.ip_forward = 0
net.ipv6.conf.all.forwarding = 0
net.ipv4.conf.all.rp_filter = 1
net.ipv4.conf.default.rp_filter = 1
END
ln -sf ../sysctl.conf /etc/sysctl.d/99-sysctl.conf

# ufw's own commands would ask the kernel of the machine that builds the image.
sed -i 's/^DEFAULT_OUTPUT_POLICY=.*/DEFAULT_OUTPUT_POLICY="DROP"/' /etc/default/ufw
sed -i 's/^ENABLED=.*/ENABLED=yes/' /etc/ufw/ufw.conf
cat >/etc/systemd/system/lab-ssh-rule.service <<'END'
[Unit]
After=ufw.service
Before=ssh.service cloud-final.service
ConditionPathExists=!/etc/ufw/lab-done
[Service]
Type=oneshot
ExecStart=ufw allow 22/tcp
ExecStart=touch /etc/ufw/lab-done
[Install]
WantedBy=multi-user.target
END
systemctl enable lab-ssh-rule.service

# The seed disk is the only source, so cloud-init asks no network address for its data.
cat >/etc/cloud/cloud.cfg.d/99-lab.cfg <<'END'
datasource_list: [NoCloud]
network: {config: disabled}
preserve_hostname: true
disable_root: false
ssh_deletekeys: false
END
