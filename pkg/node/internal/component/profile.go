package component

import (
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// profile is what `profile: cis` needs beside the other components' settings.
func profile(n desired.Node) List {
	if !n.Hardened() {
		return nil
	}
	c := Component{Name: "profile"}
	if n.Kubernetes() {
		c.Sysctls = n.ProfileSysctls()
	}
	if n.Has(cluster.ControlPlane) {
		c.Objects = "cis"
	}
	if n.Has(cluster.Etcd) {
		c.User = config.EtcdUser
		c.UserFolders = []UserFolder{
			{Path: config.EtcdCopies, Owner: "root", Mode: "2750"},
			{Path: n.Cluster.Etcd.DataDir, Owner: config.EtcdUser, Mode: "700", HoldsData: true},
		}
	}
	return List{c}
}

// asRoot is the prefix of a unit's command that must run as root, whatever the unit's user.
func asRoot(n desired.Node) string {
	if n.Hardened() {
		return "+"
	}
	return ""
}

// asEtcdUser returns the lines that run an etcd as its own user under the profile. Each start
// hands it its data, which root has written before the profile, and in a restore or a recovery.
func asEtcdUser(n desired.Node, data ...string) []string {
	if !n.Hardened() {
		return nil
	}
	const owner = config.EtcdUser + ":" + config.EtcdUser
	handOver := append([]string{"-+/bin/chown", "-fhR", owner}, data...) // A new member has no data.
	return []string{
		"User=" + config.EtcdUser,
		"Group=" + config.EtcdUser,
		"NoNewPrivileges=yes",
		"ExecStartPre=" + systemd.CommandLine(handOver...),
	}
}
