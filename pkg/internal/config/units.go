package config

import (
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// The units of a node.
const (
	Containerd  = "containerd.service"
	Etcd        = "etcd.service"
	Kubelet     = "kubelet.service"
	Balancer    = "kubeferry-balancer.service"
	Agent       = "kubeferry-agent.service"
	RenewTimer  = "kubeferry-renew.timer"
	BackupTimer = "kubeferry-backup.timer"

	// Reload stands in a file's Restart list for systemd's own reload.
	Reload = "systemd"

	// UnitDir holds the units.
	UnitDir = "/etc/systemd/system/"
	// EtcdStart holds how an etcd member first joined. etcd ignores it once it has data.
	EtcdStart = "/etc/kubernetes/etcd-start.env"
)

// systemd hands DefaultEnvironment= to every unit, and sites put their proxy there.
const noProxy = "UnsetEnvironment=HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy"

func enabled(name, target string, sections ...systemd.Section) []ledger.File {
	sections = append(sections, systemd.Section{Name: "Install", Lines: []string{"WantedBy=" + target}})
	return []ledger.File{
		file(UnitDir+name, systemd.Serialize(sections...), Reload, name),
		{Path: UnitDir + target + ".wants/" + name, Link: UnitDir + name, Restart: []string{Reload}},
	}
}

func daemon(name string, unit, command []string, service ...string) []ledger.File {
	return enabled(name, "multi-user.target",
		systemd.Section{Name: "Unit", Lines: append(unit, "StartLimitIntervalSec=0")},
		systemd.Section{Name: "Service", Lines: slices.Concat(
			[]string{"ExecStart=" + systemd.CommandLine(command...), "Restart=always", "RestartSec=1", noProxy}, service)})
}

func timer(name, description, calendar, spread string, args ...string) []ledger.File {
	job := file(UnitDir+name[:len(name)-len("timer")]+"service", systemd.Serialize(
		systemd.Section{Name: "Unit", Lines: []string{"Description=" + description, "After=" + Etcd}},
		systemd.Section{Name: "Service", Lines: []string{"Type=oneshot", "ExecStart=" + systemd.CommandLine(append([]string{Bin + "nodeinstall"}, args...)...), noProxy}},
	), Reload)
	return append(enabled(name, "timers.target",
		systemd.Section{Name: "Unit", Lines: []string{"Description=" + description}},
		systemd.Section{Name: "Timer", Lines: []string{"OnCalendar=" + calendar, "RandomizedDelaySec=" + spread, "Persistent=true"}},
	), job)
}

func mounts(dir string) string { return "RequiresMountsFor=" + systemd.Quote(dir) }

// Units returns the node's unit files, and the links that start them at boot.
func (n Node) Units() []ledger.File {
	const online = "Wants=network-online.target"
	c := n.Cluster
	var files []ledger.File
	if n.Has(cluster.Etcd) {
		files = append(files, daemon(Etcd, []string{"Description=etcd", online, "After=network-online.target", mounts(c.Etcd.DataDir), "ConditionPathExists=" + EtcdStart},
			append([]string{Bin + "etcd"}, flags(n.etcdArgs())...),
			// With Type=notify, a boot would not finish until other hosts had made a quorum.
			"Type=exec", "EnvironmentFile="+EtcdStart, "LimitNOFILE=65536", "OOMScoreAdjust=-999",
			// A client that has lost power can hold its shutdown for good, and its log survives a kill.
			"TimeoutStopSec=12")...)
		if schedule := c.Etcd.Backups.Schedule; schedule != "never" {
			files = append(files, timer(BackupTimer, "Back up etcd", schedule, "30m", "etcd", "backup")...)
		}
	}
	if n.Has(cluster.Etcd, cluster.ControlPlane) {
		files = append(files, timer(RenewTimer, "Renew certificates that near their end", "daily", "6h", "certs", "renew", "--due")...)
	}
	if !n.Kubernetes() {
		return files
	}
	if c.API.Endpoint == "" {
		files = append(files, daemon(Balancer, []string{"Description=Local balancer for the Kubernetes API"},
			[]string{Bin + "nodeinstall", "serve", "balancer"}, "Type=exec", "OOMScoreAdjust=-999", "LimitNOFILE=65536", "NoNewPrivileges=yes")...)
	}
	return slices.Concat(files,
		daemon(Agent, []string{"Description=Keeps the service route and follows the cluster's members", online, "After=network-online.target"},
			[]string{Bin + "nodeinstall", "serve", "agent"}, "Type=notify"),
		daemon(Containerd, []string{"Description=containerd", "After=network.target dbus.service", mounts(c.Containerd.DataDir)},
			append([]string{Bin + "containerd"}, flags(c.Containerd.ExtraArgs)...),
			// Containers outlive a restart of containerd.
			"Type=notify", "Delegate=yes", "KillMode=process", "OOMScoreAdjust=-999", "TasksMax=infinity", "LimitNPROC=infinity"),
		daemon(Kubelet, []string{"Description=kubelet", "Wants=" + Containerd, "After=" + Containerd + " " + Balancer + " " + Agent, mounts(c.Kubelet.DataDir)},
			append([]string{Bin + "kubelet"}, flags(n.kubeletArgs())...), "Type=exec"))
}

func (n Node) etcdArgs() cluster.Args {
	args := cluster.Args{
		"name": n.Name, "data-dir": n.Cluster.Etcd.DataDir,
		"listen-client-urls": etcd.ClientURL(n.Address) + "," + etcd.ClientURL("127.0.0.1"), "advertise-client-urls": etcd.ClientURL(n.Address),
		"listen-peer-urls": etcd.PeerURL(n.Address), "initial-advertise-peer-urls": etcd.PeerURL(n.Address),
		"snapshot-count": "10000",
	}
	for prefix, leaf := range map[string]string{"": "server", "peer-": "peer"} {
		args[prefix+"cert-file"], args[prefix+"key-file"] = PKI+"etcd/"+leaf+".crt", PKI+"etcd/"+leaf+".key"
		args[prefix+"trusted-ca-file"], args[prefix+"client-cert-auth"] = PKI+"etcd/ca.crt", "true"
	}
	return merged(args, n.Cluster.Etcd.ExtraArgs)
}

// EtcdStartFile returns the file at EtcdStart.
func EtcdStartFile(s etcd.Start, token string) ledger.File {
	return file(EtcdStart, []byte("ETCD_INITIAL_CLUSTER="+s.Cluster+"\nETCD_INITIAL_CLUSTER_STATE="+s.State+"\nETCD_INITIAL_CLUSTER_TOKEN="+token+"\n"), Etcd)
}
