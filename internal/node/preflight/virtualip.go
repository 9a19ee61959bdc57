package preflight

const (
	// VirtualIPCheck names the check of api.virtualIP.
	VirtualIPCheck = "virtual-ip"
	// VirtualIPFix is the way on from its findings.
	VirtualIPFix = "set api.virtualIP to a free address on the control planes' link, " +
		"rerun `nodeinstall site create`, and give the nodes the new kits"
)

func virtualIP(_ Needs, f Facts) []Finding {
	return when(f.VirtualIPProblem != "", Error, VirtualIPFix, "%s", f.VirtualIPProblem)
}
