package component

import (
	"cmp"
	"maps"
	"path"

	"golang.org/x/mod/semver"

	etcdapi "github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// Given an empty folder, etcd starts a new cluster. Two things forbid that. The
// unit refuses to start without data, and EtcdGuard tells an etcd whose log is
// empty to join a cluster with no other member, which fails. Only EtcdFirstStart
// lifts both. The start that reads it deletes it, and so does a reboot.
const (
	EtcdGuard      = "/etc/kubernetes/etcd-start.env"
	EtcdFirstStart = "/run/kubeferry-etcd-first-start.env"

	requireData = `test -d "$0" || test -e "$1" || ` +
		`{ echo "etcd has no data in $0; mount its disk, or run nodeinstall repair"; exit 1; }`
	requireNoFence = `test ! -e "$0" || ` +
		`{ echo "a restore or a recovery has replaced this etcd cluster; run nodeinstall repair"; exit 1; }`
)

// EtcdName is the component's.
const EtcdName = "etcd"

// EtcdData is the folder that etcd makes in its data folder.
func EtcdData(c *cluster.Cluster) string { return path.Join(c.Etcd.DataDir, "member") }

// EtcdLog is the folder of etcd's write-ahead log, which a site may have put on another disk.
func EtcdLog(c *cluster.Cluster) string {
	return path.Clean(cmp.Or(c.Etcd.ExtraArgs["wal-dir"], path.Join(EtcdData(c), "wal")))
}

// EtcdFence marks data whose cluster has been replaced. etcd does not start while it exists.
func EtcdFence(c *cluster.Cluster) string { return path.Join(EtcdData(c), "kubeferry-replaced") }

// EtcdEnvironment words how a member with no data starts.
func EtcdEnvironment(members, state, token string) []byte {
	return []byte("ETCD_INITIAL_CLUSTER=" + members +
		"\nETCD_INITIAL_CLUSTER_STATE=" + state +
		"\nETCD_INITIAL_CLUSTER_TOKEN=" + token + "\n")
}

// EtcdGuardFile needs no restart, as a member that has data ignores it.
func EtcdGuardFile(n desired.Node) ledger.File {
	alone := n.Name + "=" + etcdapi.PeerURL(n.Address)
	return ledger.File{Path: EtcdGuard, Mode: 0o644, Data: EtcdEnvironment(alone, "existing", "none")}
}

func etcd(n desired.Node) List {
	if !n.Has(cluster.Etcd) {
		return nil
	}
	unit := daemon{
		name:    config.Etcd,
		unit:    []string{"Description=etcd", wantsOnline, afterOnline, mounts(n.Cluster.Etcd.DataDir)},
		command: append([]string{config.Bin + "etcd"}, config.Flags(etcdArgs(n))...),
		private: n.Hardened(),
		service: append(etcdUser(n),
			// With Type=notify, a boot would not finish until other hosts had made a quorum.
			"Type=exec",
			"EnvironmentFile="+EtcdGuard,
			"EnvironmentFile=-"+EtcdFirstStart,
			"ExecStartPre="+systemd.CommandLine("/bin/sh", "-c", requireData, EtcdLog(n.Cluster), EtcdFirstStart),
			"ExecStartPre="+systemd.CommandLine("/bin/sh", "-c", requireNoFence, EtcdFence(n.Cluster)),
			"ExecStartPost="+asRoot(n)+"/bin/rm -f "+EtcdFirstStart,
			"LimitNOFILE=65536",
			"OOMScoreAdjust=-999",
			// A client that has lost power can hold its shutdown for good, and its log survives a kill.
			"TimeoutStopSec=12",
		),
	}
	return List{{
		Name:    EtcdName,
		Stage:   Store,
		Unit:    config.Etcd,
		Files:   withSiteFiles(n, config.Etcd, fixed(unit.files)),
		Program: "etcd",
		Ready:   ServesQuorum,
		Guarded: true,
		Flags:   Flags{Section: "etcd", Args: n.Cluster.Etcd.ExtraArgs, Exit: "--version"},
		Listens: []int{2379, 2380, 2381},
		Opens:   []string{"2379-2380/tcp"},
		Calls:   []string{"2379-2380/tcp"},
		Traces:  []string{EtcdData(n.Cluster)},
	}}
}

func etcdUser(n desired.Node) []string {
	lines := asEtcdUser(n, EtcdData(n.Cluster), EtcdLog(n.Cluster))
	if n.Hardened() && n.Cluster.Etcd.ExtraArgs["wal-dir"] != "" {
		// etcd makes its log under another name in the folder above, which is the site's.
		lines = append(lines, "AmbientCapabilities=CAP_DAC_OVERRIDE")
	}
	return lines
}

func etcdTLSArgs(n desired.Node) cluster.Args {
	args := cluster.Args{}
	for prefix, leaf := range map[string]string{"": "server", "peer-": "peer"} {
		args[prefix+"cert-file"] = n.EtcdPKI() + "/" + leaf + ".crt"
		args[prefix+"key-file"] = n.EtcdPKI() + "/" + leaf + ".key"
		args[prefix+"trusted-ca-file"] = n.EtcdPKI() + "/ca.crt"
		args[prefix+"client-cert-auth"] = "true"
	}
	if n.Hardened() && n.Cluster.Etcd.ExtraArgs["tls-min-version"] != "TLS1.3" { // With that, etcd refuses a list.
		args["cipher-suites"] = config.CipherSuites()
	}
	return args
}

func etcdArgs(n desired.Node) cluster.Args {
	args := cluster.Args{
		"name":                        n.Name,
		"data-dir":                    n.Cluster.Etcd.DataDir,
		"listen-client-urls":          etcdapi.ClientURL(n.Address) + "," + etcdapi.ClientURL("127.0.0.1"),
		"advertise-client-urls":       etcdapi.ClientURL(n.Address),
		"listen-peer-urls":            etcdapi.PeerURL(n.Address),
		"initial-advertise-peer-urls": etcdapi.PeerURL(n.Address),
		"listen-metrics-urls":         "http://127.0.0.1:2381",
		"snapshot-count":              "10000",
	}
	// Progress notifications keep the API servers' watch caches current while nothing changes.
	// etcd 3.6 renamed the flag, and refuses to have it under both names.
	const progress = "watch-progress-notify-interval"
	if semver.MajorMinor(n.EtcdVersion) == "v3.5" {
		args["experimental-"+progress] = "5s"
	} else if n.EtcdVersion != "" && n.Cluster.Etcd.ExtraArgs["experimental-"+progress] == "" {
		args[progress] = "5s"
	}
	maps.Copy(args, etcdTLSArgs(n))
	maps.Copy(args, n.Cluster.Etcd.ExtraArgs)
	delete(args, "force-new-cluster") // A kit from release 0.1 may have it, and it ejects the other members.
	return args
}
