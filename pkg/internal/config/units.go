package config

// The units of a node.
const (
	Containerd  = "containerd.service"
	Etcd        = "etcd.service"
	EtcdEvents  = "etcd-events.service"
	Kubelet     = "kubelet.service"
	Balancer    = "kubeferry-balancer.service"
	Agent       = "kubeferry-agent.service"
	Bundles     = "kubeferry-bundles.service"
	Orders      = "kubeferry-orders.service"
	VirtualIP   = "kubeferry-virtual-ip.service"
	HealthPort  = "kubeferry-health-port.service"
	Metrics     = "kubeferry-metrics.service"
	RenewTimer  = "kubeferry-renew.timer"
	BackupTimer = "kubeferry-backup.timer"

	// Reload stands in a file's Restart list for systemd's own reload.
	Reload = "systemd"

	// UnitDir holds the units.
	UnitDir = "/etc/systemd/system/"
)
