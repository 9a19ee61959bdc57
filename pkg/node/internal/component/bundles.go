package component

import (
	"strconv"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// registryPort is that of registry.Address.
const registryPort = 6446

func bundleService(n desired.Node) List {
	if n.HasAgentOfFirstRelease() { // The units run the bundle's installer.
		return nil
	}
	unit := daemon{
		name:    config.Bundles,
		unit:    []string{"Description=Serves the node's bundles to its containerd and to other nodes"},
		command: []string{installer, "serve", "bundles"},
		service: []string{"Type=exec", "LimitNOFILE=65536"},
	}
	port, _ := strconv.Atoi(link.Port)
	listens := []int{port}
	if n.Kubernetes() {
		listens = append(listens, registryPort)
	}
	return List{{
		Name:    "kubeferry-bundles",
		Stage:   Daemon,
		Unit:    config.Bundles,
		Files:   fixed(func() []ledger.File { return append(unit.files(), ordersUnit()) }),
		Program: "nodeinstall",
		Listens: listens,
		Opens:   []string{link.Port + "/tcp"},
		Calls:   []string{link.Port + "/tcp"},
		Helpers: []string{config.Orders},
	}}
}

// ordersUnit is apart from the agent's, since an order may restart the agent. Only the agent starts it.
func ordersUnit() ledger.File {
	command := "ExecStart=" + systemd.CommandLine(installer, "serve", "orders")
	return unitFile(config.Orders, nil,
		systemd.Section{Name: "Unit", Lines: []string{
			"Description=Carries out the cluster's orders on this node", "StartLimitIntervalSec=0",
		}},
		systemd.Section{Name: "Service", Lines: []string{"Type=exec", command, NoProxy}})
}
