package audit

// section2 is about etcd. Each control must hold for the etcd of events too.
func section2() []control {
	return on(etcdMembers, []control{
		{
			id: "2.1", title: "etcd has a certificate and key for its clients",
			check: etcd.needs(isSet, flag("cert-file"), flag("key-file")),
		},
		{
			id: "2.2", title: "etcd's clients must show a certificate",
			check: etcd.needs(isTrue, flagOr("client-cert-auth", "false")),
		},
		{
			id: "2.3", title: "etcd makes no self-signed certificate for its clients",
			check: etcd.needs(isFalse, flagOr("auto-tls", "false")),
		},
		{
			id: "2.4", title: "etcd has a certificate and key for its peers",
			check: etcd.needs(isSet, flag("peer-cert-file"), flag("peer-key-file")),
		},
		{
			id: "2.5", title: "etcd's peers must show a certificate",
			check: etcd.needs(isTrue, flagOr("peer-client-cert-auth", "false")),
		},
		{
			id: "2.6", title: "etcd makes no self-signed certificate for its peers",
			check: etcd.needs(isFalse, flagOr("peer-auto-tls", "false")),
		},
		{
			id: "2.7", title: "etcd has a CA of its own", manual: true,
			check: etcd.each(etcdAuthority),
		},
	})
}
