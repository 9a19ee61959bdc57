package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	k8syaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubeferry/kubeferry/internal/node/balancer"
	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/firewall"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

const (
	kubeletConfig = "/etc/kubernetes/kubelet.yaml"
	kubeletConf   = "/etc/kubernetes/kubelet.conf"
	registryDir   = "/etc/containerd/certs.d/"
)

// Modules are the kernel modules that every Kubernetes node loads.
func Modules() []string { return []string{"overlay", "br_netfilter"} }

// Sysctls are the kernel settings that every Kubernetes node turns on.
func Sysctls() []string { return []string{"net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"} }

// KernelFiles makes Modules and Sysctls survive a reboot.
func KernelFiles() []ledger.File {
	return []ledger.File{
		file("/etc/modules-load.d/kubeferry.conf", []byte(strings.Join(Modules(), "\n")+"\n")),
		// Late in the order, as hardening guides switch forwarding off in 99-sysctl.conf.
		file("/etc/sysctl.d/99-zz-kubeferry.conf", []byte(strings.Join(Sysctls(), " = 1\n")+" = 1\n")),
	}
}

// Hosts returns the lines of /etc/hosts that let node names resolve without DNS.
func (n Node) Hosts() []string {
	var lines []string
	for _, other := range n.Cluster.Nodes {
		lines = append(lines, other.Address+" "+other.Name)
	}
	return lines
}

// Opening returns what a firewall must let in.
func (n Node) Opening() firewall.Opening {
	var o firewall.Opening
	if n.Has(cluster.Etcd) {
		o.Ports = append(o.Ports, "2379-2380/tcp")
	}
	if n.Has(cluster.ControlPlane) {
		o.Ports = append(o.Ports, APIPort+"/tcp")
	}
	if n.Kubernetes() {
		o.Ports, o.Pods = append(o.Ports, "10250/tcp", "30000-32767/tcp", "30000-32767/udp"), n.Cluster.Network.Pods
		if network := n.Cluster.Network; network.Plugin == "flannel" && network.Backend == "vxlan" {
			o.Ports = append(o.Ports, "8472/udp")
		}
	}
	return o
}

// Marks returns the node's labels and taints: its roles' and the user's.
func (n Node) Marks() (labels map[string]string, taints []string) {
	const role = "node-role.kubernetes.io/"
	labels, taints = map[string]string{}, slices.Clone(n.Taints)
	for _, r := range n.Roles {
		labels[role+string(r)] = ""
	}
	if !n.Has(cluster.Worker) {
		taints = append(taints, role+"control-plane:NoSchedule")
	}
	maps.Copy(labels, n.Labels)
	return labels, slices.Compact(slices.Sorted(slices.Values(taints)))
}

// reservedLabel matches the labels that a kubelet may not give itself.
var reservedLabel = regexp.MustCompile(`(^|\.)(kubernetes|k8s)\.io/`)

// registration returns the marks that the node has from its first moment.
func (n Node) registration() (labels, taints string) {
	all, marks := n.Marks()
	var own []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if !reservedLabel.MatchString(key) {
			own = append(own, key+"="+all[key])
		}
	}
	return strings.Join(own, ","), strings.Join(marks, ",")
}

func (n Node) kubeletArgs() cluster.Args {
	dir := n.Cluster.Kubelet.DataDir
	args := cluster.Args{"config": kubeletConfig, "kubeconfig": kubeletConf, "root-dir": dir, "cert-dir": dir + "/pki", "hostname-override": n.Name, "node-ip": n.Address}
	args["node-labels"], args["register-with-taints"] = n.registration()
	maps.DeleteFunc(args, func(_, value string) bool { return value == "" })
	return merged(args, n.Cluster.Kubelet.ExtraArgs)
}

// Settings returns the configuration of containerd and the kubelet.
func (n Node) Settings(pauseImage string, allowCgroupV1 bool) ([]ledger.File, error) {
	c := n.Cluster
	var host cluster.Patch
	if allowCgroupV1 {
		host = cluster.Patch{"failCgroupV1": false}
	}
	kubelet, err := render("kubelet.yaml.tmpl", c, host, c.Kubelet.Config)
	if err != nil {
		return nil, err
	}
	runtime, err := containerdConfig(c, pauseImage)
	if err != nil {
		return nil, err
	}
	registries, err := registryFiles(c)
	return append(registries,
		file("/etc/containerd/config.toml", runtime, Containerd),
		file("/etc/crictl.yaml", []byte("runtime-endpoint: "+containerd.Endpoint+"\n")),
		file(kubeletConfig, kubelet, Kubelet),
		file("/etc/kubernetes/resolv.conf", resolvConf(c)),
	), err
}

// resolvConf replaces the host's for pods, since that may be empty or name a
// resolver on loopback that pods cannot reach.
func resolvConf(c *cluster.Cluster) []byte {
	var servers []string
	for _, upstream := range c.DNS.Upstreams {
		if _, err := netip.ParseAddr(upstream); err == nil && len(servers) < 3 {
			servers = append(servers, upstream)
		}
	}
	if len(servers) == 0 {
		servers = []string{c.Network.DNSAddress().String()}
	}
	return []byte("nameserver " + strings.Join(servers, "\nnameserver ") + "\n")
}

func containerdConfig(c *cluster.Cluster, pause string) ([]byte, error) {
	text, err := render("containerd.yaml.tmpl", struct{ Root, Pause string }{c.Containerd.DataDir, pause}, c.Containerd.Config)
	if err != nil {
		return nil, err
	}
	var settings map[string]any // The user's patch decides its shape.
	if err := k8syaml.Unmarshal(text, &settings); err != nil {
		return nil, err
	}
	return toml.Marshal(settings)
}

func registryFiles(c *cluster.Cluster) ([]ledger.File, error) {
	type endpoint struct {
		CA           string   `toml:"ca,omitempty"`
		Capabilities []string `toml:"capabilities,omitempty"`
	}
	var files []ledger.File
	for _, r := range c.Registries {
		var own endpoint
		if r.CA != "" {
			own.CA = registryDir + r.Host + "/ca.crt"
			files = append(files, file(own.CA, []byte(r.CA)))
		}
		text, err := toml.Marshal(own)
		if err != nil {
			return nil, err
		}
		for _, mirror := range r.Mirrors { // One by one, as containerd tries them in file order.
			name, _ := json.Marshal(mirror)
			table, err := toml.Marshal(endpoint{own.CA, []string{"pull", "resolve"}})
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n[host.%s]\n%s", name, table)
		}
		files = append(files, file(registryDir+r.Host+"/hosts.toml", text))
	}
	return files, nil
}

// BalancerFiles returns the balancer's configuration, if the node has one.
func (n Node) BalancerFiles(ca []byte) []ledger.File {
	if !n.Kubernetes() || n.Cluster.API.Endpoint != "" {
		return nil
	}
	config := balancer.Config{CA: string(ca), Prefer: net.JoinHostPort(n.Address, APIPort)}
	for _, plane := range n.Cluster.With(cluster.ControlPlane) {
		config.Backends = append(config.Backends, net.JoinHostPort(plane.Address, APIPort))
	}
	data, _ := json.MarshalIndent(config, "", "  ") // It holds only strings.
	return []ledger.File{file(BalancerConfig, append(data, '\n'))}
}

// CNIFile returns the pod network's configuration for flannel.
func CNIFile() ledger.File {
	return file("/etc/cni/net.d/10-flannel.conflist", []byte(`{
  "name": "cbr0",
  "cniVersion": "0.3.1",
  "plugins": [
    {"type": "flannel", "delegate": {"hairpinMode": true, "isDefaultGateway": true}},
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
`))
}
