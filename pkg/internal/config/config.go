// Package config says what a node's files and the cluster's own objects should
// be. It reads nothing from the host, and changes nothing.
package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/opencontainers/go-digest"
	"golang.org/x/mod/semver"
	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/internal/memo"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/manifests"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Places on a node.
const (
	Home  = "/var/lib/kubeferry"
	Blobs = Home + "/blobs"
	// Fetching has a lock for each blob that is being fetched.
	Fetching  = "/run/kubeferry-fetching"
	Bin       = "/usr/local/bin/"
	PKI       = "/etc/kubernetes/pki/"
	Manifests = "/etc/kubernetes/manifests/"
	AdminConf = "/etc/kubernetes/admin.conf"

	BalancerConfig  = "/etc/kubernetes/balancer.json"
	BalancerAddress = "127.0.0.1:6444"
	APIPort         = "6443"

	// InputsAnnotation holds a digest of the files that a pod reads only at its
	// start, so that changing one restarts the pod.
	InputsAnnotation = "kubeferry.io/inputs"
)

// Node is one node of a cluster.
type Node struct {
	Cluster *cluster.Cluster
	cluster.Node
	Events Events
	// NoApprover is true while the agents are those of release 0.1, which approve no serving certificate.
	NoApprover bool
	// shared is the cluster without the node's own settings. It may be nil if there are none.
	shared *cluster.Cluster
}

// Kubernetes reports whether the node runs a kubelet.
func (n Node) Kubernetes() bool { return n.Has(cluster.ControlPlane, cluster.Worker) }

// Endpoint is the HOST:PORT at which nodes reach the API.
func Endpoint(c *cluster.Cluster) string {
	if c.API.Endpoint != "" {
		return c.API.Endpoint
	}
	return BalancerAddress
}

// EndpointName is the endpoint's host, or "" if that is an address.
func EndpointName(c *cluster.Cluster) string {
	host, _, _ := net.SplitHostPort(Endpoint(c))
	if net.ParseIP(host) != nil {
		return ""
	}
	return host
}

// DirectAPI is the URL of one control plane's API server.
func DirectAPI(n cluster.Node) string { return "https://" + net.JoinHostPort(n.Address, APIPort) }

// PublicAPI is the URL for clients outside the cluster: the virtual IP, the site's balancer, or a control plane.
func PublicAPI(c *cluster.Cluster, n cluster.Node) string {
	if c.API.VirtualIP != "" {
		return "https://" + net.JoinHostPort(c.API.VirtualIP, APIPort)
	}
	if c.API.Endpoint != "" {
		return "https://" + c.API.Endpoint
	}
	return DirectAPI(n)
}

// Images returns the names of a bundle's core images, by component.
func Images(c *archive.Contents) map[string]string {
	names := map[string]string{}
	for _, image := range c.Images {
		if image.Component != "" {
			names[image.Component] = image.Name()
		}
	}
	return names
}

// HasFirstInstaller reports whether a bundle carries the installer of release 0.1.
func HasFirstInstaller(c *archive.Contents) bool {
	return c != nil && semver.MajorMinor("v"+c.Kubeferry) == "v0.1"
}

// Version returns that of a core component, or "" if a bundle has none or takes it from elsewhere.
func Version(c *archive.Contents, component string) string {
	for _, f := range c.Files {
		if f.Core && f.Name == component {
			return f.Version
		}
	}
	for _, image := range c.Images {
		if image.Component == component {
			return image.Tag
		}
	}
	return ""
}

// Digest identifies a sequence of texts.
func Digest[T ~string | ~[]byte](parts ...T) string {
	var all []byte
	for _, part := range parts {
		all = fmt.Appendf(all, "%d:%s", len(part), part)
	}
	return digest.FromBytes(all).String()
}

func file(path string, data []byte, restart ...string) ledger.File {
	return ledger.File{Path: path, Mode: 0o644, Data: data, Restart: restart}
}

func secret(path string, data []byte, restart ...string) ledger.File {
	return ledger.File{Path: path, Mode: 0o600, Data: data, Secret: true, Restart: restart}
}

// merged returns args with the user's laid over them.
func merged(args, users cluster.Args) cluster.Args {
	maps.Copy(args, users)
	return args
}

// Flags words args for a command line, sorted.
func Flags(args cluster.Args) []string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(args)) {
		words = append(words, "--"+name+"="+args[name])
	}
	return words
}

// render fills in a YAML template, and returns it patched.
func render(template string, data any, patches ...cluster.Patch) ([]byte, error) {
	text, err := manifests.Render(template, data)
	if err != nil {
		return nil, err
	}
	document, err := toJSON(string(text))
	for _, patch := range patches {
		var encoded []byte
		if err == nil && len(patch) > 0 {
			if encoded, err = json.Marshal(patch); err == nil {
				document, err = jsonpatch.MergePatch(document, encoded)
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("patch %s: %w", template, err)
	}
	patched, err := toYAML(string(document))
	return slices.Clone(patched), err
}

// Reading and writing YAML is most of what a plan's checks cost, and they repeat it on the same few texts.
var (
	toJSON = memo.Func(func(text string) ([]byte, error) { return yaml.YAMLToJSON([]byte(text)) })
	toYAML = memo.Func(func(text string) ([]byte, error) { return yaml.JSONToYAML([]byte(text)) })
)
