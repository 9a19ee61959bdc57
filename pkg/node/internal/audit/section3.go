package audit

// section3 is about how people sign in, and what the audit log records.
func section3() []control {
	return on(controlPlanes, []control{
		{
			id: "3.1.1", title: "People do not sign in with client certificates", manual: true,
			check: apiServer.shows(issuers),
		},
		{
			id: "3.1.2", title: "People do not sign in with service accounts' tokens", manual: true,
			check: apiServer.shows(issuers),
		},
		{
			id: "3.1.3", title: "People do not sign in with bootstrap tokens", manual: true,
			check:  apiServer.shows(flagOr("enable-bootstrap-token-auth", "false")),
			review: "kubectl -n kube-system get secrets --field-selector type=bootstrap.kubernetes.io/token",
		},
		{
			id: "3.2.1", title: "The API server has an audit policy", manual: true,
			check: apiServer.needs(isSet, flag("audit-policy-file")),
		},
		{
			id: "3.2.2", title: "The audit policy records what matters to security", manual: true,
			check: apiServer.shows(auditPolicy),
		},
	})
}
