package preflight

// QueueCheck names the check of nftables queueing, without which the extra network-policies enforces nothing.
const QueueCheck = "nfqueue"

func queueing(n Needs, f Facts) []Finding {
	if !n.Queueing {
		return nil
	}
	const otherwise = ", or take network-policies out of extras in bundle.yaml; " +
		"with a waiver, this node ignores NetworkPolicies"
	findings := when(len(f.MissingQueueModules) > 0, Error, "use a kernel that has and may load them"+otherwise,
		"the extra network-policies needs nftables queueing, and the kernel lacks the modules %s",
		list(f.MissingQueueModules))
	for _, m := range f.BlockedQueueModules {
		findings = append(findings, when(true, Error, "delete its line from "+list(m.Files)+otherwise,
			"the extra network-policies needs the module %s, which this host forbids", m.Name)...)
	}
	return findings
}
