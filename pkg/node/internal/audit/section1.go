package audit

import (
	"slices"

	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// section1 is about the control plane's programs.
func section1() []control {
	return slices.Concat(serverFiles(), apiServerControls(), controllerManagerControls(), schedulerControls())
}

const (
	pkiFolder      = "/etc/kubernetes/pki"
	superAdminConf = "/etc/kubernetes/super-admin.conf"
)

func manifestOf(pod program) string { return config.Manifests + pod.name + ".yaml" }

func podNetworkFiles(r fileRule) check {
	return all(filesIn("/etc/cni/net.d", "*", r), filesIn("/var/lib/cni/networks", "*", r))
}

// kubeconfigs holds those of the scheduler or the controller manager to a rule.
func (of program) kubeconfigs(r fileRule) check {
	return of.names(r, clientKubeconfig, flag("authentication-kubeconfig"), flag("authorization-kubeconfig"))
}

var clientKubeconfig = fieldOrFlag("clientConnection.kubeconfig", "kubeconfig", "")

// serverFiles is 1.1. etcd is no pod here, so its units stand for its pod's manifest.
func serverFiles() []control {
	return slices.Concat(
		on(controlPlanes, []control{
			{
				id: "1.1.1", title: "The API server's manifest has mode 600 or stricter",
				check: file(manifestOf(apiServer), modeAtMost(0o600)),
			},
			{
				id: "1.1.2", title: "The API server's manifest belongs to root",
				check: file(manifestOf(apiServer), ownedBy("root")),
			},
			{
				id: "1.1.3", title: "The controller manager's manifest has mode 600 or stricter",
				check: file(manifestOf(controllerManager), modeAtMost(0o600)),
			},
			{
				id: "1.1.4", title: "The controller manager's manifest belongs to root",
				check: file(manifestOf(controllerManager), ownedBy("root")),
			},
			{
				id: "1.1.5", title: "The scheduler's manifest has mode 600 or stricter",
				check: file(manifestOf(scheduler), modeAtMost(0o600)),
			},
			{
				id: "1.1.6", title: "The scheduler's manifest belongs to root",
				check: file(manifestOf(scheduler), ownedBy("root")),
			},
		}),
		on(etcdMembers, []control{
			{
				id: "1.1.7", title: "etcd's unit has mode 600 or stricter", byProfile: true,
				check: etcd.unitFiles(modeAtMost(0o600)),
			},
			{
				id: "1.1.8", title: "etcd's unit belongs to root",
				check: etcd.unitFiles(ownedBy("root")),
			},
		}),
		on(controlPlanes, []control{
			{
				id: "1.1.9", title: "Each file of the pod network has mode 600 or stricter", manual: true,
				check: podNetworkFiles(modeAtMost(0o600)),
			},
			{
				id: "1.1.10", title: "Each file of the pod network belongs to root", manual: true,
				check: podNetworkFiles(ownedBy("root")),
			},
		}),
		on(etcdMembers, []control{
			{
				id: "1.1.11", title: "etcd's data folder has mode 700 or stricter",
				check: etcd.names(modeAtMost(0o700), etcdDataFolder),
			},
			{
				id: "1.1.12", title: "etcd's data folder belongs to etcd", byProfile: true,
				check: etcd.names(ownedBy("etcd"), etcdDataFolder),
			},
		}),
		on(controlPlanes, []control{
			{
				id: "1.1.13", title: "The administrator's kubeconfig has mode 600 or stricter",
				check: optionalFiles(modeAtMost(0o600), config.AdminConf, superAdminConf),
			},
			{
				id: "1.1.14", title: "The administrator's kubeconfig belongs to root",
				check: optionalFiles(ownedBy("root"), config.AdminConf, superAdminConf),
			},
			{
				id: "1.1.15", title: "The scheduler's kubeconfig has mode 600 or stricter",
				check: scheduler.kubeconfigs(modeAtMost(0o600)),
			},
			{
				id: "1.1.16", title: "The scheduler's kubeconfig belongs to root",
				check: scheduler.kubeconfigs(ownedBy("root")),
			},
			{
				id: "1.1.17", title: "The controller manager's kubeconfig has mode 600 or stricter",
				check: controllerManager.kubeconfigs(modeAtMost(0o600)),
			},
			{
				id: "1.1.18", title: "The controller manager's kubeconfig belongs to root",
				check: controllerManager.kubeconfigs(ownedBy("root")),
			},
		}),
		on(servers, []control{
			{
				id: "1.1.19", title: "The PKI folder and all in it belong to root",
				check: tree(pkiFolder, ownedBy("root")),
			},
			{
				id: "1.1.20", title: "Each certificate has mode 644 or stricter", manual: true,
				check: filesIn(pkiFolder, "*.crt", modeAtMost(0o644)),
			},
			{
				id: "1.1.21", title: "Each private key has mode 600 or stricter", manual: true,
				check: all(
					filesIn(pkiFolder, "*.key", modeAtMost(0o600)),
					etcd.names(modeAtMost(0o600), flag("key-file"), flag("peer-key-file")),
				),
			},
		}),
	)
}

// apiServerControls is 1.2.
func apiServerControls() []control {
	return on(controlPlanes, []control{
		{
			id: "1.2.1", title: "The API server takes no anonymous requests", manual: true,
			check: apiServer.shows(anonymousAccess),
		},
		{
			id: "1.2.2", title: "The API server has no file of static tokens",
			check: apiServer.needs(isUnset, flag("token-auth-file")),
		},
		{
			id: "1.2.3", title: "Services cannot claim external IPs", manual: true,
			check: apiServer.needs(isEnabled, plugin("DenyServiceExternalIPs", false)),
		},
		{
			id: "1.2.4", title: "The API server shows the kubelets a certificate",
			check: apiServer.needs(isSet, flag("kubelet-client-certificate"), flag("kubelet-client-key")),
		},
		{
			id: "1.2.5", title: "The API server verifies the kubelets' certificates", byProfile: true,
			check: apiServer.needs(isSet, flag("kubelet-certificate-authority")),
		},
		{
			id: "1.2.6", title: "The API server does not allow every request",
			check: apiServer.needs(excludes("AlwaysAllow"), authorizers),
		},
		{
			id: "1.2.7", title: "The Node authorizer limits what kubelets may read",
			check: apiServer.needs(includes("Node"), authorizers),
		},
		{
			id: "1.2.8", title: "RBAC decides what users may do",
			check: apiServer.needs(includes("RBAC"), authorizers),
		},
		{
			id: "1.2.9", title: "The rate of events is limited", manual: true,
			check: apiServer.needs(isEnabled, plugin("EventRateLimit", false)),
		},
		{
			id: "1.2.10", title: "No admission plugin admits everything",
			check: apiServer.needs(isDisabled, plugin("AlwaysAdmit", false)),
		},
		{
			id: "1.2.11", title: "Each new pod must pull its images", manual: true,
			check: apiServer.needs(isEnabled, plugin("AlwaysPullImages", false)),
		},
		{
			id: "1.2.12", title: "Admission gives each pod a service account",
			check: apiServer.needs(isEnabled, plugin("ServiceAccount", true)),
		},
		{
			id: "1.2.13", title: "Nothing is made in a namespace that is missing or ending",
			check: apiServer.needs(isEnabled, plugin("NamespaceLifecycle", true)),
		},
		{
			id: "1.2.14", title: "A kubelet can change only its own node and pods",
			check: apiServer.needs(isEnabled, plugin("NodeRestriction", false)),
		},
		{
			id: "1.2.15", title: "The API server's profiling is off", byProfile: true,
			check: apiServer.needs(isFalse, flagOr("profiling", "true")),
		},
		{
			id: "1.2.16", title: "The API server writes an audit log", byProfile: true,
			check: apiServer.needs(isSet, flag("audit-log-path")),
		},
		{
			id: "1.2.17", title: "Audit logs are kept for 30 days or more", byProfile: true,
			check: apiServer.needs(atLeast(30), flag("audit-log-maxage")),
		},
		{
			id: "1.2.18", title: "Ten or more older audit logs are kept", byProfile: true,
			check: apiServer.needs(atLeast(10), flag("audit-log-maxbackup")),
		},
		{
			id: "1.2.19", title: "An audit log may grow to 100 MB or more", byProfile: true,
			check: apiServer.needs(atLeast(100), flag("audit-log-maxsize")),
		},
		{
			id: "1.2.20", title: "The time limit for requests suits the site", manual: true,
			check: apiServer.shows(flagOr("request-timeout", "1m0s")),
		},
		{
			id: "1.2.21", title: "A service account's token is refused once it is deleted",
			check: apiServer.needs(isTrue, flagOr("service-account-lookup", "true")),
		},
		{
			id: "1.2.22", title: "Tokens are verified with a key of their own",
			check: apiServer.needs(isSet, list("service-account-key-file")),
		},
		{
			id: "1.2.23", title: "The API server shows etcd a certificate",
			check: apiServer.needs(isSet, flag("etcd-certfile"), flag("etcd-keyfile")),
		},
		{
			id: "1.2.24", title: "The API server is given its TLS certificate and key",
			check: apiServer.needs(isSet, flag("tls-cert-file"), flag("tls-private-key-file")),
		},
		{
			id: "1.2.25", title: "The API server verifies clients' certificates",
			check: apiServer.needs(isSet, flag("client-ca-file")),
		},
		{
			id: "1.2.26", title: "The API server verifies etcd's certificate",
			check: apiServer.needs(isSet, flag("etcd-cafile")),
		},
		{
			id: "1.2.27", title: "The API server encrypts what it stores", manual: true,
			check: apiServer.needs(isSet, flag("encryption-provider-config")),
		},
		{
			id: "1.2.28", title: "Stored data is encrypted with aescbc, kms or secretbox", manual: true,
			check: apiServer.shows(encryptionProviders),
		},
		{
			id: "1.2.29", title: "The API server offers only strong cipher suites", manual: true,
			check: apiServer.shows(list("tls-cipher-suites"), flagOr("tls-min-version", "VersionTLS12")),
		},
		{
			id: "1.2.30", title: "A pod's token is not accepted past its lifetime", byProfile: true,
			check: apiServer.needs(isFalse, flagOr("service-account-extend-token-expiration", "true")),
		},
	})
}

// controllerManagerControls is 1.3.
func controllerManagerControls() []control {
	return on(controlPlanes, []control{
		{
			id: "1.3.1", title: "The number of ended pods that are kept suits the site", manual: true,
			check: controllerManager.shows(flagOr("terminated-pod-gc-threshold", "12500")),
		},
		{
			id: "1.3.2", title: "The controller manager's profiling is off", byProfile: true,
			check: controllerManager.needs(isFalse, flagOr("profiling", "true")),
		},
		{
			id: "1.3.3", title: "Each controller has a service account of its own",
			check: controllerManager.needs(isTrue, flagOr("use-service-account-credentials", "false")),
		},
		{
			id: "1.3.4", title: "The controller manager has a key to sign tokens with",
			check: controllerManager.needs(isSet, flag("service-account-private-key-file")),
		},
		{
			id: "1.3.5", title: "Pods are given the CA of the API server",
			check: controllerManager.needs(isSet, flag("root-ca-file")),
		},
		{
			id: "1.3.6", title: "The controller manager lets kubelets renew serving certificates",
			check: controllerManager.needs(isTrue, betaGate("RotateKubeletServerCertificate")),
		},
		{
			id: "1.3.7", title: "The controller manager listens only on loopback",
			check: controllerManager.needs(isLoopback, flagOr("bind-address", "0.0.0.0")),
		},
	})
}

// schedulerControls is 1.4.
func schedulerControls() []control {
	return on(controlPlanes, []control{
		{
			id: "1.4.1", title: "The scheduler's profiling is off", byProfile: true,
			check: scheduler.needs(isFalse, fieldOrFlag("enableProfiling", "profiling", "true")),
		},
		{
			id: "1.4.2", title: "The scheduler listens only on loopback",
			check: scheduler.needs(isLoopback, flagOr("bind-address", "0.0.0.0")),
		},
	})
}
