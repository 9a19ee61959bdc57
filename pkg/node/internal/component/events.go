package component

import (
	"maps"
	"path"
	"slices"
	"strconv"

	etcdapi "github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

const (
	// EventsName is the component's.
	EventsName = "etcd-events"
	// EventsQuota is the most that its database may hold, in bytes.
	EventsQuota = 2 << 30

	eventsPorts       = etcdapi.EventsClientPort + "-" + etcdapi.EventsPeerPort + "/tcp"
	requireEventsData = `test -d "$0" || { echo "etcd-events has no data in $0; run nodeinstall repair"; exit 1; }`
)

// EventsDir is the events member's data folder. It is inside etcd's, which may be the only fast disk.
func EventsDir(c *cluster.Cluster) string { return path.Join(c.Etcd.DataDir, "events") }

// EventsLog is the folder of the events member's write-ahead log.
func EventsLog(c *cluster.Cluster) string { return path.Join(EventsDir(c), "member", "wal") }

// etcdEvents has a unit that names no member, so that only its data changes with the membership.
// It has no stage, as package events starts it.
func etcdEvents(n desired.Node) List {
	if !n.RunsEvents() {
		return nil
	}
	unit := daemon{
		name: config.EtcdEvents,
		unit: []string{
			"Description=etcd for Kubernetes' events", wantsOnline, afterOnline, mounts(n.Cluster.Etcd.DataDir),
		},
		command: append([]string{config.Bin + "etcd"}, config.Flags(eventsArgs(n))...),
		private: n.Hardened(),
		service: append(asEtcdUser(n, EventsDir(n.Cluster)),
			"Type=exec",
			"ExecStartPre="+systemd.CommandLine("/bin/sh", "-c", requireEventsData, EventsLog(n.Cluster)),
			"LimitNOFILE=65536",
			"OOMScoreAdjust=-900", // The kernel should end it before the main member.
			"TimeoutStopSec=12",
		),
	}
	return List{{
		Name:    EventsName,
		Unit:    config.EtcdEvents,
		Files:   fixed(unit.files),
		Program: "etcd",
		Listens: []int{2382, 2383, 2384},
		Opens:   []string{eventsPorts},
		Calls:   []string{eventsPorts},
	}}
}

// sharedWithEvents are the flags of etcd.extraArgs that are about the network or who may connect.
// Any other could name the main member's ports or folders.
var sharedWithEvents = []string{
	"heartbeat-interval", "election-timeout", "log-level", "cipher-suites", "tls-min-version", "tls-max-version",
	"client-crl-file", "peer-crl-file", "client-cert-allowed-hostname", "peer-cert-allowed-cn",
	"peer-cert-allowed-hostname", "peer-client-cert-file", "peer-client-key-file",
}

func eventsArgs(n desired.Node) cluster.Args {
	args := etcdTLSArgs(n)
	for name, value := range n.Cluster.Etcd.ExtraArgs {
		if _, isTLS := args[name]; isTLS || slices.Contains(sharedWithEvents, name) {
			args[name] = value
		}
	}
	client := etcdapi.ClientURL(etcdapi.Events(n.Address))
	peer := etcdapi.EventsPeerURL(n.Address)
	maps.Copy(args, cluster.Args{
		"name":                        n.Name,
		"data-dir":                    EventsDir(n.Cluster),
		"listen-client-urls":          client + "," + etcdapi.ClientURL(etcdapi.Events("127.0.0.1")),
		"advertise-client-urls":       client,
		"listen-peer-urls":            peer,
		"initial-advertise-peer-urls": peer,
		"listen-metrics-urls":         "http://127.0.0.1:2384",
		"snapshot-count":              "10000",
		"quota-backend-bytes":         strconv.FormatInt(EventsQuota, 10),
		// The API servers compact it sooner, unless a site has told them not to.
		"auto-compaction-retention": "15m",
		// With an empty log it then fails, and does not start a cluster of its own.
		"initial-cluster":       n.Name + "=" + peer,
		"initial-cluster-state": "existing",
	})
	return args
}
