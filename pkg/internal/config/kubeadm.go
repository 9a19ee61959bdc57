package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// The control plane's static pods.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// StaticPods lists them in the order in which they start.
func StaticPods() []string { return []string{APIServer, ControllerManager, Scheduler} }

type arg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func argList(args, users cluster.Args) []arg {
	list := []arg{}
	for _, name := range slices.Sorted(maps.Keys(merged(args, users))) {
		list = append(list, arg{name, literal(args[name])})
	}
	return list
}

// literal keeps Kubernetes from expanding $(NAME) in a container's command.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// clusterConfiguration is what all control planes share.
func clusterConfiguration(c *cluster.Cluster, version string) ([]byte, error) {
	return Node{Cluster: c}.ownConfiguration(version)
}

func (n Node) ownConfiguration(version string) ([]byte, error) {
	c := n.Cluster
	var endpoints []string
	for _, n := range c.With(cluster.Etcd) {
		endpoints = append(endpoints, etcd.ClientURL(n.Address))
	}
	files, err := newAPIFiles(c)
	if err != nil {
		return nil, err
	}
	api := merged(profileArgs(c, APIServer), files.args())
	return render("kubeadm.yaml.tmpl", struct {
		Cluster                           *cluster.Cluster
		Version, Endpoint                 string
		Etcd                              []string
		API, ControllerManager, Scheduler []arg
	}{
		c, version, Endpoint(c), slices.Sorted(slices.Values(endpoints)),
		argList(merged(api, cluster.Args{
			"encryption-provider-config": encryptionConfig,
			// Balancers see it unready and move on before it stops listening, and
			// open watches do not then hold it for a minute.
			"shutdown-delay-duration": "2s", "shutdown-send-retry-after": "true", "shutdown-watch-termination-grace-period": "2s",
		}), withOverride(protected(c.API.ExtraArgs), n.eventsOverride())),
		argList(merged(profileArgs(c, ControllerManager), cluster.Args{
			"cluster-signing-cert-file": signerCert, "cluster-signing-duration": max(c.Certificates.Lifetime(), minSigning).String(),
			// At the default of 20, its controllers take seconds to start, and nodes join slowly.
			"kube-api-qps": "100", "kube-api-burst": "200",
		}), c.ControllerManager.ExtraArgs),
		argList(profileArgs(c, Scheduler), c.Scheduler.ExtraArgs),
	}, c.Kubeadm.Config, protectedPatch(c.Kubeadm.Config, n.eventsOverride()))
}

// minSigning is the shortest life that Kubernetes gives a certificate.
const minSigning = 10 * time.Minute

// reads reports whether a static pod reads a credentials file.
func reads(pod, path string) bool {
	switch pod {
	case APIServer:
		return strings.HasPrefix(path, PKI) && !strings.HasPrefix(path, PKI+"etcd/") || path == PKI+"etcd/ca.crt"
	case ControllerManager:
		return path == "/etc/kubernetes/controller-manager.conf" || path == signerCert || path == PKI+"sa.key"
	}
	return path == "/etc/kubernetes/scheduler.conf"
}

// StaticPodInputs returns a pod's value of InputsAnnotation, given what kubeadm made.
func StaticPodInputs(name, rendered string, credentials []ledger.File) string {
	parts := [][]byte{[]byte(rendered)}
	for _, f := range credentials {
		if reads(name, f.Path) {
			parts = append(parts, f.Data)
		}
	}
	return Digest(parts...)
}

// StaticPod returns a pod's file, given what kubeadm made.
func StaticPod(name, rendered string, credentials []ledger.File) (ledger.File, error) {
	var pod unstructured.Unstructured // A typed pod would drop a newer Kubernetes' fields.
	if err := yaml.Unmarshal([]byte(rendered), &pod); err != nil {
		return ledger.File{}, fmt.Errorf("read kubeadm's %s: %w", name, err)
	}
	inputs := StaticPodInputs(name, rendered, credentials)
	if err := unstructured.SetNestedField(pod.Object, inputs, "metadata", "annotations", InputsAnnotation); err != nil {
		return ledger.File{}, err
	}
	data, err := yaml.Marshal(&pod)
	return ledger.File{Path: Manifests + name + ".yaml", Mode: 0o600, Data: data}, err
}

// Kubeadm is the input from which kubeadm makes a node's static pods:
// config.yaml and the folder patches.
type Kubeadm filetar.Files

// Digest identifies the input.
func (k Kubeadm) Digest() string {
	var parts [][]byte
	for _, name := range slices.Sorted(maps.Keys(k)) {
		parts = append(parts, k[name])
	}
	return Digest(parts...)
}

// Kubeadm returns kubeadm's input for a release.
func (n Node) Kubeadm(release *archive.Contents) (Kubeadm, error) {
	shared, err := n.ownConfiguration(release.Kubernetes)
	if err != nil {
		return nil, err
	}
	k := Kubeadm{"config.yaml": fmt.Appendf(nil, initConfiguration, shared, n.Address, n.Name)}
	files, err := newAPIFiles(n.Cluster)
	if err != nil {
		return nil, err
	}
	for _, pod := range StaticPods() {
		mounts, err := n.mountsPatch(pod, files)
		if err != nil {
			return nil, err
		}
		if mounts != nil {
			k["patches/"+pod+"000-files+strategic.json"] = mounts
		}
		k["patches/"+pod+"000+strategic.yaml"] = fmt.Appendf(nil, podPatch, pod, Images(release)[pod])
		if n.Cluster.Containerd.SELinux {
			k["patches/"+pod+"000-selinux+strategic.yaml"] = []byte(selinuxPatch)
		}
	}
	if n.UsesEvents() {
		k["patches/"+APIServer+"000-events+strategic.yaml"] = eventsProbesPatch()
	}
	for i, p := range n.Cluster.Kubeadm.Patches {
		if k[fmt.Sprintf("patches/%s%03d+strategic.json", p.Target, i+1)], err = json.Marshal(p.Patch); err != nil {
			return nil, err
		}
	}
	return k, nil
}

const (
	initConfiguration = `%s---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: %q}
nodeRegistration: {name: %q, criSocket: "unix:///run/containerd/containerd.sock"}
patches: {directory: patches}
`
	podPatch = "spec: {containers: [{name: %q, image: %q}]}\n"
	// No other type of container may read the host's keys.
	selinuxPatch = "spec: {securityContext: {seLinuxOptions: {type: spc_t}}}\n"
)
