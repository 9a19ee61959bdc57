package component

import (
	"net"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// KubeletName is the component's.
const KubeletName = "kubelet"

// kubeletOwns are the names that a kubelet makes in its data folder.
var kubeletOwns = []string{
	"pods", "pki", "plugins", "plugins_registry", "pod-resources", "pods-api", "device-plugins", "checkpoints",
	"image_manager", "*_manager_state", "*_pods_state", "graceful_node_shutdown_state", "volume-subpaths",
}

// apiPorts are the API servers' own, which the API's service leads to, and that of the site's balancer.
func apiPorts(n desired.Node) []string {
	ports := []string{config.APIPort + "/tcp"}
	if _, port, err := net.SplitHostPort(n.Cluster.API.Endpoint); err == nil {
		ports = append(ports, port+"/tcp")
	}
	return ports
}

func kubelet(n desired.Node) List {
	if !n.Kubernetes() {
		return nil
	}
	settings := n.Cluster.Kubelet
	unit := daemon{
		name: config.Kubelet,
		unit: []string{
			"Description=kubelet",
			"Wants=" + config.Containerd,
			"After=" + config.Containerd + " " + config.Balancer + " " + config.Agent,
			mounts(settings.DataDir),
		},
		command: append([]string{config.Bin + "kubelet"}, config.Flags(n.KubeletArgs())...),
		service: []string{"Type=exec"},
		private: n.Hardened(),
	}
	if !n.AllowsSwap() { // It would refuse to start, and a script of the site's may turn swap on at boot.
		unit.service = append(unit.service, "ExecStartPre=-/sbin/swapoff --all")
	}
	files := unit.with(SettingsGroup, func() ([]ledger.File, error) { return n.KubeletFiles(n.AllowCgroupV1) })
	return List{{
		Name:    KubeletName,
		Stage:   NodeAgent,
		Unit:    config.Kubelet,
		Files:   withSiteFiles(n, config.Kubelet, files),
		Program: "kubelet",
		Ready:   ServesPods,
		Guarded: true,
		Flags:   Flags{Section: "kubelet", Args: settings.ExtraArgs, Exit: "--version"},
		Listens: []int{10248, 10250},
		Opens:   []string{"10250/tcp"},
		Calls:   apiPorts(n),
		Modules: []string{"br_netfilter"},
		Sysctls: []config.Sysctl{
			{Key: "net.ipv4.ip_forward", Value: "1"}, {Key: "net.bridge.bridge-nf-call-iptables", Value: "1"},
		},
		Folders: []Folder{
			{Path: settings.DataDir, Owns: kubeletOwns},
			{Path: "/var/lib/kubelet", Owns: kubeletOwns}, // Device plugins are here whatever the data folder.
		},
		SharedFolders: []string{
			config.Manifests, "/usr/libexec/kubernetes/kubelet-plugins/volume/exec", "/lib/modules",
			"/etc/ssl/certs", "/etc/ca-certificates", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates",
		},
		Traces: []string{
			"/etc/kubernetes/kubelet.conf", config.Manifests + config.APIServer + ".yaml", settings.DataDir + "/pods",
		},
	}}
}
