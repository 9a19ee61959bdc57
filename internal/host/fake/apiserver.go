package fake

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/internal/node/balancer"
	"github.com/kubeferry/kubeferry/internal/node/kube"
)

const (
	apiPort        = "6443"
	balancerPort   = "6444"
	balancerConfig = "/etc/kubernetes/balancer.json"
)

// apiState is what the API keeps in etcd, so a restore takes it back.
type apiState struct {
	nodes      map[string]*corev1.Node
	configMaps map[string]*corev1.ConfigMap
	// objects are the applied ones, by kind and name, and workloads the keys of those that have pods.
	objects   map[string]object
	workloads []string
	barePods  []corev1.Pod
	// secrets has, for each, the keys that it may be encrypted with.
	secrets  map[string][]string
	requests []certificatesv1.CertificateSigningRequest
}

type object struct {
	namespace   string
	annotations map[string]string
	labels      map[string]string
	pods        *podSpec
	edited      bool
}

func parseBalancer(data []byte) (config balancer.Config) {
	_ = json.Unmarshal(data, &config) // A damaged one has no backends.
	return config
}

// dialAPI returns the etcd member behind the API server that a client gets to.
func (m *Machine) dialAPI(config kubeconfig) (*etcdServer, error) {
	address, port := splitURL(config.server)
	server, err := m.dial(address, port)
	if err != nil {
		return nil, err
	}
	if port == balancerPort {
		if server = m.balance(); server == nil {
			return nil, errNoBackend
		}
	}
	// An API server follows changes to these files.
	serving := identity{server.chain(pkiDir + "ca.crt"), server.chain(pkiDir + "apiserver.crt")}
	if !m.world.handshake(config.identity, serving) {
		return nil, errHandshake
	}
	if e := server.apiStore(); e != nil {
		return e, nil
	}
	return nil, errNotReady
}

var (
	errNoBackend = fmt.Errorf("dial tcp 127.0.0.1:%s: %w", balancerPort, syscall.ECONNREFUSED)
	errNotReady  = errors.New("the API server is not ready: etcd")
)

// balance picks a ready API server, the machine's own if it can.
func (m *Machine) balance() *Machine {
	config := memfs.Parse(m.disk, balancerConfig, parseBalancer)
	var chosen *Machine
	for _, backend := range config.Backends {
		address, _ := splitURL(backend)
		if other := m.reach(address); (chosen == nil || backend == config.Prefer) && other != nil && other.apiStore() != nil {
			chosen = other
		}
	}
	return chosen
}

func (e *etcdServer) createNode(node corev1.Node) error {
	if e.state.api.nodes[node.Name] != nil {
		return apierrors.NewAlreadyExists(corev1.Resource("nodes"), node.Name)
	}
	return e.write(func(s *etcdState) {
		node.ResourceVersion = strconv.FormatInt(s.revision, 10)
		s.api.nodes = with(s.api.nodes, node.Name, node.DeepCopy())
	})
}

func (e *etcdServer) editNode(name string, edit func(*corev1.Node)) error {
	return e.write(func(s *etcdState) {
		node := s.api.nodes[name].DeepCopy()
		edit(node)
		node.ResourceVersion = strconv.FormatInt(s.revision, 10)
		s.api.nodes = with(s.api.nodes, name, node)
	})
}

func (e *etcdServer) patchNode(name string, p kube.NodePatch) error {
	node := e.state.api.nodes[name]
	switch version := p.Metadata.ResourceVersion; {
	case node == nil:
		return apierrors.NewNotFound(corev1.Resource("nodes"), name)
	case version != "" && version != node.ResourceVersion:
		return apierrors.NewConflict(corev1.Resource("nodes"), name, errModified)
	}
	return e.editNode(name, func(n *corev1.Node) {
		n.Labels = merge(n.Labels, p.Metadata.Labels)
		n.Annotations = merge(n.Annotations, p.Metadata.Annotations)
		if p.Spec.Unschedulable != nil {
			n.Spec.Unschedulable = *p.Spec.Unschedulable
		}
		if p.Spec.Taints != nil {
			n.Spec.Taints = slices.Clone(*p.Spec.Taints)
		}
	})
}

var errModified = errors.New("the object has been modified")

func merge(values map[string]string, patch map[string]*string) map[string]string {
	for key, value := range patch {
		if value == nil {
			values = without(values, key)
		} else {
			values = with(values, key, *value)
		}
	}
	return values
}

func (e *etcdServer) saveConfigMap(m corev1.ConfigMap) error {
	resource := corev1.Resource("configmaps")
	switch stored := e.state.api.configMaps[m.Name]; {
	case stored != nil && m.ResourceVersion == "":
		return apierrors.NewAlreadyExists(resource, m.Name)
	case stored == nil && m.ResourceVersion != "":
		return apierrors.NewNotFound(resource, m.Name)
	case stored != nil && stored.ResourceVersion != m.ResourceVersion:
		return apierrors.NewConflict(resource, m.Name, errModified)
	}
	return e.write(func(s *etcdState) {
		m.ResourceVersion = strconv.FormatInt(s.revision, 10)
		s.api.configMaps = with(s.api.configMaps, m.Name, m.DeepCopy())
	})
}

func keyOf(o kube.Object) string { return refKey(o.Ref()) }

// refKey leaves the namespace out, but for the kinds whose names repeat across namespaces.
func refKey(r kube.Ref) string {
	if r.Kind == "NetworkPolicy" || r.Kind == "ServiceAccount" {
		return r.Kind + "/" + r.Namespace + "." + r.Name
	}
	return r.Kind + "/" + r.Name
}

func (e *etcdServer) applyObject(o kube.Object) error {
	if len(validation.IsDNS1123Subdomain(strings.ReplaceAll(o.GetName(), ":", "."))) > 0 {
		return apierrors.NewInvalid(o.GroupVersionKind().GroupKind(), o.GetName(), nil)
	}
	key := keyOf(o)
	stored := e.state.api.objects[key]
	applied := object{namespace: o.Ref().Namespace, annotations: o.GetAnnotations(), labels: o.GetLabels()}
	if maps.Equal(stored.annotations, applied.annotations) && !stored.edited {
		return nil
	}
	if template, has := o.PodTemplate(); has {
		applied.pods = specOf(template.ObjectMeta, template.Spec)
	}
	if reflect.DeepEqual(stored.pods, applied.pods) { // Its pods stay.
		applied.pods = stored.pods
	}
	return e.write(func(s *etcdState) {
		s.api.objects = with(s.api.objects, key, applied)
		if applied.pods != nil && stored.pods == nil {
			s.api.workloads = append(slices.Clip(s.api.workloads), key)
		}
	})
}
