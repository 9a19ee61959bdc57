package fake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
)

// apiClient is a process's kube.API.
type apiClient struct {
	*Process
	config kubeconfig
}

// needs names what a request takes: the rights of the node of that name, or one of these.
const (
	anyone = "(anyone)"
	admin  = "(administrator)"
	// recordReader is any node, once the role binding exists.
	recordReader = "(reader of the record)"
)

func (c apiClient) may(needs string, api *apiState) bool {
	subject := c.config.own[0].Subject
	if needs == recordReader && api.objects["RoleBinding/kubeferry:nodes"].annotations != nil {
		return true
	}
	return needs == anyone || slices.Contains(subject.Organization, "system:masters") ||
		subject.CommonName == "system:node:"+needs
}

func (c apiClient) request(ctx context.Context, needs string, do func(*etcdServer) error) error {
	return c.call(ctx, func() error {
		e, err := c.Machine.dialAPI(c.config)
		if err != nil {
			return err
		}
		if !c.may(needs, &e.state.api) {
			return apierrors.NewForbidden(corev1.Resource("objects"), "", errors.New("it needs "+needs))
		}
		return do(e)
	})
}

func (c apiClient) change(ctx context.Context, needs string, do func(*etcdServer) error) error {
	return c.request(ctx, needs, func(e *etcdServer) error {
		err := c.changing(func() error { return do(e) })()
		if errors.Is(err, etcd.ErrFull) {
			return apierrors.NewInternalError(errors.New("etcdserver: mvcc: database space exceeded"))
		}
		return err
	})
}

func (apiClient) Close() {}

func (c apiClient) Ready(ctx context.Context) error {
	return c.request(ctx, anyone, func(*etcdServer) error { return nil })
}

// Review knows of no webhook that answers, so one that denies on failure denies all.
func (c apiClient) Review(ctx context.Context, a kube.Access) error {
	return c.request(ctx, admin, func(*etcdServer) error {
		address, _ := splitURL(c.config.server)
		server := c.Machine.reach(address)
		file := server.staticPods[apiServer].spec.flags["authorization-config"]
		if strings.Contains(server.disk.Text(file), "failurePolicy: Deny") {
			return &kube.DeniedError{Access: a, Reason: "the webhook does not answer"}
		}
		return nil
	})
}

func (c apiClient) Node(ctx context.Context, name string) (node corev1.Node, err error) {
	err = c.request(ctx, name, func(e *etcdServer) error {
		stored := e.state.api.nodes[name]
		if stored == nil {
			return apierrors.NewNotFound(corev1.Resource("nodes"), name)
		}
		node = *stored.DeepCopy()
		return nil
	})
	return node, err
}

func (c apiClient) Nodes(ctx context.Context, selector string) (nodes []corev1.Node, err error) {
	wanted, err := labels.Parse(selector)
	if err != nil {
		return nil, err
	}
	err = c.request(ctx, admin, func(e *etcdServer) error {
		for _, name := range slices.Sorted(maps.Keys(e.state.api.nodes)) {
			if node := e.state.api.nodes[name]; wanted.Matches(labels.Set(node.Labels)) {
				nodes = append(nodes, *node.DeepCopy())
			}
		}
		return nil
	})
	return nodes, err
}

func (c apiClient) CreateNode(ctx context.Context, node corev1.Node) error {
	return c.change(ctx, node.Name, func(e *etcdServer) error { return e.createNode(node) })
}

func (c apiClient) PatchNode(ctx context.Context, name string, p kube.NodePatch) error {
	needs := name
	if p.Spec.Taints != nil {
		needs = admin
	}
	return c.change(ctx, needs, func(e *etcdServer) error { return e.patchNode(name, p) })
}

func (c apiClient) DeleteNode(ctx context.Context, name string) error {
	return c.change(ctx, admin, func(e *etcdServer) error {
		return e.erase(func(s *etcdState) { s.api.nodes = without(s.api.nodes, name) })
	})
}

// Evict never ends for a node whose kubelet is away, as only that can confirm that a pod has stopped.
func (c apiClient) Evict(ctx context.Context, node string) error {
	return c.request(ctx, node, func(e *etcdServer) error {
		m := c.world.nodeMachine(node)
		if m == nil && e.state.api.nodes[node] != nil {
			return fmt.Errorf("a pod is still on %s: it is stopping", node)
		}
		if m != nil {
			maps.DeleteFunc(m.pods, func(key string, _ pod) bool { return !isDaemonSet(key) })
			c.world.touch()
		}
		return nil
	})
}

func (c apiClient) ConfigMap(ctx context.Context, name string) (m corev1.ConfigMap, err error) {
	err = c.request(ctx, recordReader, func(e *etcdServer) error {
		stored := e.state.api.configMaps[name]
		if stored == nil {
			return apierrors.NewNotFound(corev1.Resource("configmaps"), name)
		}
		m = *stored.DeepCopy()
		return nil
	})
	return m, err
}

func (c apiClient) SaveConfigMap(ctx context.Context, m corev1.ConfigMap) error {
	return c.change(ctx, admin, func(e *etcdServer) error { return e.saveConfigMap(m) })
}
