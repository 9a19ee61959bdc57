package config

import (
	"path"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Hardened reports whether the cluster has the profile cis.
func (n Node) Hardened() bool { return n.Cluster.Profile == cluster.CIS }

// Private returns a file that only root may read under the profile.
func (n Node) Private(f ledger.File) ledger.File {
	if n.Hardened() {
		f.Mode = 0o600
	}
	return f
}

// cipherSuites are those of TLS 1.2 with forward secrecy and authenticated encryption that FIPS 140 approves too.
var cipherSuites = []string{
	"TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
	"TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
}

// CipherSuites is the profile's list, as a flag takes it.
func CipherSuites() string { return strings.Join(cipherSuites, ",") }

// profileArgs returns the flags that the cluster's profile gives a static pod.
func profileArgs(c *cluster.Cluster, pod string) cluster.Args {
	if c.Profile != cluster.CIS {
		return cluster.Args{}
	}
	args := cluster.Args{"profiling": "false", "tls-min-version": "VersionTLS12", "tls-cipher-suites": CipherSuites()}
	switch pod {
	case APIServer:
		args["kubelet-certificate-authority"] = PKI + "ca.crt"
		args["enable-bootstrap-token-auth"] = "false" // No node joins by one.
		args["service-account-lookup"] = "true"
		args["service-account-extend-token-expiration"] = "false"
	case ControllerManager:
		args["terminated-pod-gc-threshold"] = "1000"
	}
	return args
}

func (n Node) profileKubelet() cluster.Patch {
	if !n.Hardened() {
		return nil
	}
	return cluster.Patch{
		"protectKernelDefaults":  true,
		"seccompDefault":         true,
		"podPidsLimit":           16384,
		"readOnlyPort":           0,
		"makeIPTablesUtilChains": true,
		"tlsMinVersion":          "VersionTLS12",
		"tlsCipherSuites":        cipherSuites,
	}
}

// ProfileSysctls are those that a kubelet sets itself, and that with protectKernelDefaults it only checks.
func (n Node) ProfileSysctls() []Sysctl {
	if !n.Hardened() {
		return nil
	}
	return []Sysctl{
		{"vm.overcommit_memory", "1"}, {"vm.panic_on_oom", "0"},
		{"kernel.panic", "10"}, {"kernel.panic_on_oops", "1"},
		{"kernel.keys.root_maxkeys", "1000000"}, {"kernel.keys.root_maxbytes", "25000000"},
	}
}

// EtcdUser runs etcd under the profile. A group of the same name comes with it.
const EtcdUser = "etcd"

// EtcdCopies is the folder of EtcdUser's copies of etcd's keys, since PKI is for root alone.
// It passes its group on to new files, so etcd can read a renewed key from the moment that it is there.
const EtcdCopies = "/etc/kubeferry-etcd"

// EtcdPKI is the folder from which etcd reads its keys.
func (n Node) EtcdPKI() string {
	if n.Hardened() {
		return EtcdCopies
	}
	return PKI + "etcd"
}

// etcdCopies returns EtcdUser's copies of a node's credentials. It never gets the CA's key.
func (n Node) etcdCopies(credentials []ledger.File) (copies []ledger.File) {
	if !n.Hardened() || !n.Has(cluster.Etcd) {
		return nil
	}
	for _, f := range credentials {
		if path.Dir(f.Path) == PKI+"etcd" && path.Base(f.Path) != "ca.key" {
			f.Path = path.Join(EtcdCopies, path.Base(f.Path))
			f.Mode = 0o640
			copies = append(copies, f)
		}
	}
	return copies
}
