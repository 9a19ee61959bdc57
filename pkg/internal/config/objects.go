package config

import (
	"encoding/base64"
	"encoding/json"
	"net"
	"slices"
	"strconv"

	"golang.org/x/mod/semver"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/manifests"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// service is a program that runs as pods, and restarts when its Inputs change.
type service struct {
	Config, Inputs string
	Command        []string
}

type objects struct {
	Images                         map[string]string
	Server, ServerHost, ServerPort string
	// Authority is the CAs of the API, in base64.
	Authority string
	// Trusted is the same as text, for the system pods.
	Trusted string
	// HostResolver has the pods that start before CoreDNS ask the host's name servers for the endpoint.
	HostResolver bool
	SELinux      bool
	// FlannelHealthPort is zero for a flannel that has no /readyz.
	FlannelHealthPort int
	// CopiesFlannelPlugin is for nodes that are installed by release 0.1, which leaves that to the pod.
	CopiesFlannelPlugin bool
	Kubeadm             string
	Proxy, Flannel, DNS service
	DNSAddress          string
	DNSReplicas         int
	Tolerations         []corev1.Toleration
	SystemNamespaces    []string
	Extras              extras
}

// FlannelHealthPort is where flanneld answers its probes, on loopback.
const FlannelHealthPort = 10243

// Objects returns the objects of some templates.
// Their pods read the CAs once, so they restart when one is added or dropped.
func Objects(
	c *cluster.Cluster, release *archive.Contents, ca pki.Authority, templates []string,
) ([]kube.Object, error) {
	data := objects{
		Images: Images(release), Server: "https://" + Endpoint(c), DNSAddress: c.Network.DNSAddress().String(),
		DNSReplicas: min(2, len(c.With(cluster.ControlPlane, cluster.Worker))), Tolerations: tolerations(c),
	}
	data.ServerHost, data.ServerPort, _ = net.SplitHostPort(Endpoint(c))
	data.Authority = base64.StdEncoding.EncodeToString(ca.Cert)
	data.Trusted = string(ca.Trusted())
	data.SystemNamespaces = []string{"kube-system", "kube-public", "kube-node-lease"}
	data.CopiesFlannelPlugin = HasFirstInstaller(release)
	data.SELinux = c.Containerd.SELinux
	data.HostResolver = EndpointName(c) != "" && !slices.ContainsFunc(c.DNS.Upstreams, isAddress)
	describe := func(config []byte, command ...string) service {
		return service{string(config), Digest(config, []byte(data.Trusted), []byte(data.Server)), command}
	}
	data.Extras = describeExtras(c, data.Images, describe)
	kubeadm, err := clusterConfiguration(c, release.Kubernetes)
	if err != nil {
		return nil, err
	}
	proxy, err := render("kube-proxy-config.yaml.tmpl", c, c.KubeProxy.Config)
	if err != nil {
		return nil, err
	}
	corefile, err := manifests.Render("Corefile.tmpl", c)
	if err != nil {
		return nil, err
	}
	data.Kubeadm, data.DNS = string(kubeadm), describe(corefile)
	data.Proxy = describe(proxy, "/usr/local/bin/kube-proxy", "--config=/var/lib/kube-proxy/config.conf", "--hostname-override=$(NODE_NAME)")
	for _, flag := range Flags(c.KubeProxy.ExtraArgs) {
		data.Proxy.Command = append(data.Proxy.Command, literal(flag))
	}
	data.Flannel = describe(flannelConfig(c), "/opt/bin/flanneld", "--ip-masq", "--kube-subnet-mgr", "--iface=$(HOST_IP)")
	if semver.Compare(Version(release, "flannel"), "v0.28.9") >= 0 {
		data.FlannelHealthPort = FlannelHealthPort
		data.Flannel.Command = append(data.Flannel.Command,
			"--healthz-ip=127.0.0.1", "--healthz-port="+strconv.Itoa(FlannelHealthPort))
	}

	var all []kube.Object
	for _, name := range templates {
		text, err := manifests.Render(name+".yaml.tmpl", data)
		if err != nil {
			return nil, err
		}
		parsed, err := kube.ParseYAML(text)
		if err != nil {
			return nil, err
		}
		all = append(all, parsed...)
	}
	return all, nil
}

func flannelConfig(c *cluster.Cluster) []byte {
	type backend struct{ Type string }
	config, _ := json.Marshal(struct { // It holds only strings and a bool.
		Network        string
		EnableNFTables bool
		Backend        backend
	}{c.Network.Pods, c.KubeProxy.Mode == "nftables", backend{c.Network.Backend}})
	return config
}

// tolerations lets CoreDNS run on the control planes whatever their taints, so that it always has somewhere.
func tolerations(c *cluster.Cluster) []corev1.Toleration {
	var all []corev1.Toleration
	for _, n := range c.With(cluster.ControlPlane) {
		for _, taint := range n.Taints {
			if t := (corev1.Toleration{Key: kube.ParseTaint(taint).Key, Operator: corev1.TolerationOpExists}); !slices.Contains(all, t) {
				all = append(all, t)
			}
		}
	}
	return all
}
