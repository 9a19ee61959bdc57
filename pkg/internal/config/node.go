package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/semver"
	k8syaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubeferry/kubeferry/internal/node/balancer"
	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/podnet"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

const (
	kubeletConfig = "/etc/kubernetes/kubelet.yaml"
	kubeletConf   = "/etc/kubernetes/kubelet.conf"
)

// Sysctl is a kernel setting.
type Sysctl struct{ Key, Value string }

// KernelFiles loads modules and sets sysctls at each boot.
func KernelFiles(modules []string, sysctls []Sysctl) []ledger.File {
	var settings []byte
	for _, s := range sysctls {
		settings = append(settings, s.Key+" = "+s.Value+"\n"...)
	}
	return []ledger.File{
		file("/etc/modules-load.d/kubeferry.conf", []byte(strings.Join(modules, "\n")+"\n")),
		// Late in the order, as hardening guides switch forwarding off in 99-sysctl.conf.
		file("/etc/sysctl.d/99-zz-kubeferry.conf", settings),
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

// Marks returns the node's labels and taints: its roles' and the user's.
func (n Node) Marks() (labels map[string]string, taints []string) {
	const role = "node-role.kubernetes.io/"
	labels, taints = map[string]string{}, slices.Clone(n.Taints)
	for _, r := range n.Roles {
		labels[role+string(r)] = ""
	}
	if !n.Has(cluster.Worker) {
		taints = append(taints, role+"control-plane:NoSchedule")
		labels["node.kubernetes.io/exclude-from-external-load-balancers"] = ""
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

// KubeletArgs returns the kubelet's flags.
func (n Node) KubeletArgs() cluster.Args {
	dir := n.Cluster.Kubelet.DataDir
	args := cluster.Args{"config": kubeletConfig, "kubeconfig": kubeletConf, "root-dir": dir, "cert-dir": dir + "/pki", "hostname-override": n.Name, "node-ip": n.Address}
	args["node-labels"], args["register-with-taints"] = n.registration()
	maps.DeleteFunc(args, func(_, value string) bool { return value == "" })
	return merged(args, n.Cluster.Kubelet.ExtraArgs)
}

// KubeletFiles returns the kubelet's configuration.
func (n Node) KubeletFiles(allowCgroupV1 bool) ([]ledger.File, error) {
	host := cluster.Patch{}
	if allowCgroupV1 {
		host["failCgroupV1"] = false
	}
	if n.RenewsServingCertificate() {
		host["serverTLSBootstrap"] = true
	}
	kubelet, err := render("kubelet.yaml.tmpl", n.Cluster, host, n.profileKubelet(), n.Cluster.Kubelet.Config)
	return []ledger.File{
		n.Private(file(kubeletConfig, kubelet, Kubelet)),
		file("/etc/kubernetes/resolv.conf", resolvConf(n.Cluster)),
	}, err
}

// RenewsServingCertificate reports whether the kubelet serves a certificate from the cluster's CA, and asks for
// the next. It does not if the site has made other arrangements, or if it could wait for an approval in vain.
func (n Node) RenewsServingCertificate() bool {
	args, settings := n.Cluster.Kubelet.ExtraArgs, n.Cluster.Kubelet.Config
	const gate = "RotateKubeletServerCertificate"
	gates, _ := settings["featureGates"].(map[string]any)
	switch {
	case n.NoApprover:
		return false
	case args["tls-cert-file"] != "" || settings["tlsCertFile"] != nil:
		return false
	case args["rotate-server-certificates"] == "false" || settings["serverTLSBootstrap"] == false:
		return false
	case gates[gate] == false || strings.Contains(args["feature-gates"], gate+"=false"):
		return false
	}
	return args["cloud-provider"] == "" // It gives the node addresses that the cluster file does not have.
}

// KubeletsAreVerifiable is false if the settings of all kubelets keep them from the CA's serving certificates.
func (n Node) KubeletsAreVerifiable() bool {
	return Node{Cluster: cmp.Or(n.shared, n.Cluster)}.RenewsServingCertificate()
}

// AllowsSwap reports whether the site has told the kubelet to run with swap on.
func (n Node) AllowsSwap() bool {
	kubelet := n.Cluster.Kubelet
	return kubelet.Config["failSwapOn"] == false || kubelet.ExtraArgs["fail-swap-on"] == "false"
}

// ContainerdFiles returns the configuration of a release's containerd.
func (n Node) ContainerdFiles(release *archive.Contents) ([]ledger.File, error) {
	text, err := containerdConfig(n.Cluster, release)
	if err != nil {
		return nil, err
	}
	settings := file("/etc/containerd/config.toml", text, Containerd)
	settings.Mode = 0o600 // The user's patch may hold a registry's password.
	crictl := file("/etc/crictl.yaml", []byte("runtime-endpoint: "+containerd.Endpoint+"\n"))
	return []ledger.File{settings, crictl}, nil
}

// resolvConf replaces the host's for pods, since that may be empty or name a
// resolver on loopback that pods cannot reach.
func resolvConf(c *cluster.Cluster) []byte {
	var servers []string
	for _, upstream := range c.DNS.Upstreams {
		if isAddress(upstream) && len(servers) < 3 {
			servers = append(servers, upstream)
		}
	}
	if len(servers) == 0 {
		servers = []string{c.Network.DNSAddress().String()}
	}
	return []byte("nameserver " + strings.Join(servers, "\nnameserver ") + "\n")
}

// isAddress is false for a name server with a port, which resolv.conf cannot hold.
func isAddress(upstream string) bool {
	_, err := netip.ParseAddr(upstream)
	return err == nil
}

// containerdFormat is the newest that fits, as containerd refuses a drop-in that is newer than config.toml.
// Version 4 came with containerd 2.3, and moved four sections, which it ignores in their old place.
func containerdFormat(c *cluster.Cluster, release *archive.Contents) int {
	patched := func(section string) bool { return c.Containerd.Config[section] != nil }
	if semver.Compare(Version(release, "containerd"), "v2.3.0") < 0 ||
		slices.ContainsFunc([]string{"grpc", "ttrpc", "debug", "metrics"}, patched) {
		return 3
	}
	return 4
}

// KeepsLayers reports whether containerd needs its own copy of the layers that it has unpacked. Usually the
// node's store has the only one. A snapshotter of the site's unpacks them again, when a container first needs them.
func KeepsLayers(c *cluster.Cluster) bool {
	patch, _ := json.Marshal(c.Containerd.Config) // It was read from YAML.
	return bytes.Contains(patch, []byte(`"snapshotter":`)) ||
		bytes.Contains(patch, []byte(`"discard_unpacked_layers":false`))
}

func containerdConfig(c *cluster.Cluster, release *archive.Contents) ([]byte, error) {
	text, err := render("containerd.yaml.tmpl", struct {
		Format                  int
		Root, Pause             string
		SELinux, DiscardsLayers bool
	}{
		containerdFormat(c, release), c.Containerd.DataDir, Images(release)["pause"], c.Containerd.SELinux,
		!KeepsLayers(c),
	}, c.Containerd.Config)
	if err != nil {
		return nil, err
	}
	var settings map[string]any // The user's patch decides its shape.
	if err := k8syaml.Unmarshal(text, &settings); err != nil {
		return nil, err
	}
	return toml.Marshal(settings)
}

// BalancerFiles returns the balancer's configuration.
func (n Node) BalancerFiles(ca []byte) []ledger.File {
	config := balancer.Config{CA: string(ca), Prefer: net.JoinHostPort(n.Address, APIPort)}
	for _, plane := range n.Cluster.With(cluster.ControlPlane) {
		config.Backends = append(config.Backends, net.JoinHostPort(plane.Address, APIPort))
	}
	data, _ := json.MarshalIndent(config, "", "  ") // It holds only strings.
	return []ledger.File{file(BalancerConfig, append(data, '\n'))}
}

const flannelSettings = `"type": "flannel", "delegate": {"hairpinMode": true, "isDefaultGateway": true}`

// FlannelPlugin is the first plugin of CNIFile, alone.
func FlannelPlugin() podnet.Plugin {
	return podnet.Plugin{
		Program: "/opt/cni/bin/flannel",
		Config:  `{"name": "cbr0", "cniVersion": "0.3.1", ` + flannelSettings + `}`,
	}
}

// PodAddresses is where the pod network records the addresses that are in use.
const PodAddresses = "/var/lib/cni/networks/cbr0"

// ForgetPodsFile has each boot delete the pod network's records of pods. Its plugins do not sync them, so a
// power cut leaves empty ones, which leak an address and can keep their pod from ever starting again.
func ForgetPodsFile() ledger.File {
	return file("/etc/tmpfiles.d/kubeferry.conf", []byte("R! /var/lib/cni/flannel\nR! "+PodAddresses+"\n"))
}

// CNIFile returns the pod network's configuration for flannel.
func CNIFile() ledger.File {
	return file("/etc/cni/net.d/10-flannel.conflist", []byte(`{
  "name": "cbr0",
  "cniVersion": "0.3.1",
  "plugins": [
    {`+flannelSettings+`},
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
`))
}
