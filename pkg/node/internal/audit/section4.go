package audit

import "slices"

// section4 is about every node that runs pods, control planes included.
func section4() []control {
	return on(kubeletNodes, slices.Concat(nodeFiles(), kubeletControls(), proxyControls()))
}

var (
	kubeletCA      = flagOrField("client-ca-file", "authentication.x509.clientCAFile", "")
	seccompDefault = flagOrField("seccomp-default", "seccompDefault", "false")
)

// nodeFiles is 4.1.
func nodeFiles() []control {
	return []control{
		{
			id: "4.1.1", title: "The kubelet's unit has mode 600 or stricter", byProfile: true,
			check: kubelet.unitFiles(modeAtMost(0o600)),
		},
		{
			id: "4.1.2", title: "The kubelet's unit belongs to root",
			check: kubelet.unitFiles(ownedBy("root")),
		},
		{
			id: "4.1.3", title: "kube-proxy's kubeconfig has mode 600 or stricter", manual: true,
			check: kubeProxy.names(modeAtMost(0o600), clientKubeconfig),
		},
		{
			id: "4.1.4", title: "kube-proxy's kubeconfig belongs to root", manual: true,
			check: kubeProxy.names(ownedBy("root"), clientKubeconfig),
		},
		{
			id: "4.1.5", title: "The kubelet's kubeconfig has mode 600 or stricter",
			check: kubelet.names(modeAtMost(0o600), flag("kubeconfig")),
		},
		{
			id: "4.1.6", title: "The kubelet's kubeconfig belongs to root",
			check: kubelet.names(ownedBy("root"), flag("kubeconfig")),
		},
		{
			id: "4.1.7", title: "The kubelet's file of client CAs has mode 644 or stricter", manual: true,
			check: kubelet.names(modeAtMost(0o644), kubeletCA),
		},
		{
			id: "4.1.8", title: "The kubelet's file of client CAs belongs to root", manual: true,
			check: kubelet.names(ownedBy("root"), kubeletCA),
		},
		{
			id: "4.1.9", title: "The kubelet's configuration file has mode 600 or stricter", byProfile: true,
			check: kubelet.names(modeAtMost(0o600), flag("config")),
		},
		{
			id: "4.1.10", title: "The kubelet's configuration file belongs to root",
			check: kubelet.names(ownedBy("root"), flag("config")),
		},
	}
}

// kubeletControls is 4.2. The defaults are those of a configuration file.
func kubeletControls() []control {
	servingFromCA := flagOrField("rotate-server-certificates", "serverTLSBootstrap", "false")
	return []control{
		{
			id: "4.2.1", title: "The kubelet takes no anonymous requests",
			check: kubelet.needs(isFalse, flagOrField("anonymous-auth", "authentication.anonymous.enabled", "false")),
		},
		{
			id: "4.2.2", title: "The kubelet does not allow every request",
			check: kubelet.needs(excludes("AlwaysAllow"), flagOrField("authorization-mode", "authorization.mode", "Webhook")),
		},
		{
			id: "4.2.3", title: "The kubelet verifies clients' certificates",
			check: kubelet.needs(isSet, kubeletCA),
		},
		{
			id: "4.2.4", title: "The kubelet's read-only port is closed", manual: true,
			check: kubelet.shows(flagOrField("read-only-port", "readOnlyPort", "0")),
		},
		{
			id: "4.2.5", title: "The kubelet ends streams that are idle", manual: true,
			check: kubelet.shows(flagOrField("streaming-connection-idle-timeout", "streamingConnectionIdleTimeout", "4h")),
		},
		{
			id: "4.2.6", title: "The kubelet makes its own iptables chains",
			check: kubelet.needs(isTrue, flagOrField("make-iptables-util-chains", "makeIPTablesUtilChains", "true")),
		},
		{
			id: "4.2.7", title: "The kubelet goes by the host's own name", manual: true,
			check: kubelet.shows(flag("hostname-override")),
		},
		{
			id: "4.2.8", title: "The kubelet's limit on events loses none that matter", manual: true,
			check: kubelet.shows(flagOrField("event-qps", "eventRecordQPS", "50")),
		},
		{
			id: "4.2.9", title: "The kubelet is given its TLS certificate and key", manual: true,
			check: kubelet.shows(
				flagOrField("tls-cert-file", "tlsCertFile", ""),
				flagOrField("tls-private-key-file", "tlsPrivateKeyFile", ""),
				servingFromCA,
			),
		},
		{
			id: "4.2.10", title: "The kubelet renews its client certificate",
			check: kubelet.needs(isTrue, flagOrField("rotate-certificates", "rotateCertificates", "false")),
		},
		{
			id: "4.2.11", title: "The kubelet renews its serving certificate", manual: true,
			check: kubelet.shows(servingFromCA, betaGate("RotateKubeletServerCertificate")),
		},
		{
			id: "4.2.12", title: "The kubelet offers only strong cipher suites", manual: true,
			check: kubelet.shows(flagOrField("tls-cipher-suites", "tlsCipherSuites", "")),
		},
		{
			id: "4.2.13", title: "A pod can start only so many processes", manual: true,
			check: kubelet.shows(flagOrField("pod-max-pids", "podPidsLimit", "-1")),
		},
		{
			id: "4.2.14", title: "Containers get the runtime's seccomp profile by default", manual: true,
			check: kubelet.needs(isTrue, seccompDefault),
		},
	}
}

// proxyControls is 4.3.
func proxyControls() []control {
	return []control{
		{
			id: "4.3.1", title: "kube-proxy serves its metrics only on loopback",
			check: kubeProxy.each(metricsOnLoopback),
		},
	}
}
