package component

import (
	"strconv"

	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// The services that take a setting, as in `serve NAME=VALUE`. It is in the unit and not read
// from the node's kit, because a new kit becomes the node's own only after its units have started.
const (
	VirtualIPService  = "virtual-ip"
	HealthPortService = "health-port"
	MetricsService    = "metrics"
)

func virtualIP(n desired.Node) List {
	address := n.Cluster.API.VirtualIP
	if address == "" || !n.Has(cluster.ControlPlane) || n.HasAgentOfFirstRelease() {
		return nil
	}
	// It needs no ExecStopPost: the address of a process that is killed expires before another node takes it.
	unit := daemon{
		name: config.VirtualIP,
		unit: []string{
			"Description=Holds the API's virtual IP on one control plane", wantsOnline, afterOnline,
			"After=" + config.Etcd, // At a shutdown it hands the address over through etcd.
		},
		command: []string{installer, "serve", VirtualIPService + "=" + address},
		service: []string{"Type=exec", "OOMScoreAdjust=-999", "NoNewPrivileges=yes"},
	}
	return List{{
		Name:    "kubeferry-virtual-ip",
		Stage:   Daemon,
		Unit:    config.VirtualIP,
		Files:   fixed(unit.files),
		Program: "nodeinstall",
	}}
}

func healthPort(n desired.Node) List {
	if !n.Has(cluster.ControlPlane) {
		return nil
	}
	return onPort(n, HealthPortService, n.Cluster.API.HealthPort, daemon{
		name:    config.HealthPort,
		unit:    []string{"Description=Tells a site's balancer whether the API server is ready"},
		service: []string{"OOMScoreAdjust=-999", "NoNewPrivileges=yes"},
	})
}

func metrics(n desired.Node) List {
	return onPort(n, MetricsService, n.Cluster.Metrics.Port, daemon{
		name:    config.Metrics,
		unit:    []string{"Description=Serves the node's Prometheus metrics"},
		service: []string{"Nice=10"},
	})
}

// onPort completes a service that listens on a port, if the site has chosen one.
func onPort(n desired.Node, service string, port int, unit daemon) List {
	if port == 0 || n.HasAgentOfFirstRelease() {
		return nil
	}
	unit.command = []string{installer, "serve", service + "=" + strconv.Itoa(port)}
	unit.service = append(unit.service, "Type=notify") // So a kit whose port is taken fails, and is rolled back.
	return List{{
		Name:    "kubeferry-" + service,
		Stage:   Daemon,
		Unit:    unit.name,
		Files:   fixed(unit.files),
		Program: "nodeinstall",
		Listens: []int{port},
		Opens:   []string{strconv.Itoa(port) + "/tcp"},
	}}
}
