package audit

// section5 is about the cluster's objects. All its controls are manual, and the audit reads no object.
func section5() []control {
	const (
		bindings = "kubectl get clusterrolebindings,rolebindings -A -o wide"
		roles    = "kubectl describe clusterroles,roles -A"
		pods     = "kubectl get pods -A -o yaml"
		levels   = "kubectl get namespaces -L pod-security.kubernetes.io/enforce"
	)
	podSecurity := apiServer.shows(plugin("PodSecurity", true), podSecurityLevel)
	policies := []control{
		{id: "5.1.1", title: "Only those who need it have the role cluster-admin", review: bindings},
		{id: "5.1.2", title: "Few can read secrets", review: roles},
		{id: "5.1.3", title: "Roles name what they allow, and seldom use *", review: roles},
		{id: "5.1.4", title: "Few can create pods", review: roles},
		{id: "5.1.5", title: "No workload uses a default service account", review: pods},
		{id: "5.1.6", title: "Only pods that call the API have a token mounted", review: pods},
		{id: "5.1.7", title: "No user is in the group system:masters"},
		{id: "5.1.8", title: "Few have the verbs bind, impersonate and escalate", review: roles},
		{id: "5.1.9", title: "Few can create persistent volumes", review: roles},
		{id: "5.1.10", title: "Few can use nodes/proxy", review: roles},
		{id: "5.1.11", title: "Few can approve requests for certificates", review: roles},
		{id: "5.1.12", title: "Few can change admission webhooks", review: roles},
		{id: "5.1.13", title: "Few can create tokens for service accounts", review: roles},
		{id: "5.2.1", title: "Some policy decides which pods are admitted", check: podSecurity, review: levels},
		{id: "5.2.2", title: "Few pods may be privileged", review: levels},
		{id: "5.2.3", title: "Few pods may see the host's processes", review: levels},
		{id: "5.2.4", title: "Few pods may use the host's IPC", review: levels},
		{id: "5.2.5", title: "Few pods may use the host's network", review: levels},
		{id: "5.2.6", title: "Few containers may gain privileges", review: levels},
		{id: "5.2.7", title: "Few containers may run as root", review: levels},
		{id: "5.2.8", title: "Few containers may have NET_RAW", review: levels},
		{id: "5.2.9", title: "Few containers may have capabilities", review: levels},
		{id: "5.2.10", title: "Few containers may be Windows host processes", review: levels},
		{id: "5.2.11", title: "Few pods may mount the host's paths", review: levels},
		{id: "5.2.12", title: "Few containers may take the host's ports", review: levels},
		{id: "5.3.1", title: "The pod network enforces NetworkPolicies", review: "nodeinstall check"},
		{id: "5.3.2", title: "Each namespace has a NetworkPolicy", review: "kubectl get networkpolicies -A"},
		{id: "5.4.1", title: "Pods read secrets from files, and not from variables", review: pods},
		{id: "5.4.2", title: "A store for secrets outside the cluster has been considered"},
		{
			id: "5.5.1", title: "A webhook checks where images come from",
			check: apiServer.shows(plugin("ImagePolicyWebhook", false)),
		},
		{id: "5.6.1", title: "Namespaces keep teams and applications apart", review: "kubectl get namespaces"},
		{
			id: "5.6.2", title: "Pods run with the runtime's seccomp profile",
			check:  kubelet.shows(seccompDefault),
			review: pods,
		},
		{id: "5.6.3", title: "Pods and containers have a security context", review: pods},
		{id: "5.6.4", title: "No workload is in the namespace default", review: "kubectl -n default get all"},
	}
	for i := range policies {
		policies[i].manual = true
	}
	return on(controlPlanes, policies)
}
