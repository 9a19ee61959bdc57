package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

const (
	managedAnnotation = "kubeferry.io/marks"
	// ManagedLabel is on every Node that has been given its labels and taints.
	ManagedLabel = "kubeferry.io/marked"
)

// managedLabels are the labels and taints that the cluster file last gave a
// node. Those that others gave it are not among them, and so are never removed.
type managedLabels struct {
	Generation int               `json:"generation"`
	Labels     map[string]string `json:"labels"`
	Taints     []string          `json:"taints"`
}

// patch returns what brings a node to these labels and taints, if it has older ones.
func (want managedLabels) patch(node corev1.Node) (p kube.NodePatch, needed bool) {
	var had managedLabels
	_ = json.Unmarshal([]byte(node.Annotations[managedAnnotation]), &had) // None is as good as empty.
	if had.Generation > want.Generation || maps.Equal(had.Labels, want.Labels) && slices.Equal(had.Taints, want.Taints) {
		return p, false
	}
	encoded, _ := json.Marshal(want)
	p = kube.Annotate(managedAnnotation, new(string(encoded)))
	p.Metadata.ResourceVersion = node.ResourceVersion
	p.Metadata.Labels = map[string]*string{ManagedLabel: new("true")}
	for key := range had.Labels {
		p.Metadata.Labels[key] = nil
	}
	for key, value := range want.Labels {
		p.Metadata.Labels[key] = &value
	}
	managed := slices.Concat(had.Taints, want.Taints)
	taints := slices.DeleteFunc(append([]corev1.Taint{}, node.Spec.Taints...), func(t corev1.Taint) bool {
		return slices.ContainsFunc(managed, func(text string) bool { return t.MatchTaint(new(kube.ParseTaint(text))) })
	})
	for _, text := range want.Taints {
		taints = append(taints, kube.ParseTaint(text))
	}
	p.Spec.Taints = &taints
	return p, true
}

// LabelNodes gives some nodes the labels and taints that a kit has for them. A kubelet may not do all that itself.
func LabelNodes(ctx context.Context, api kube.API, k *kit.Kit, nodes []corev1.Node, dry bool) error {
	known := map[string]cluster.Node{}
	for _, n := range k.Cluster.Nodes {
		known[n.Name] = n
	}
	var errs []error
	for _, node := range nodes {
		n, listed := known[node.Name]
		want := managedLabels{Generation: k.Site.Generation}
		want.Labels, want.Taints = config.Node{Node: n}.Marks()
		switch p, needed := want.patch(node); {
		case !listed || !needed:
		case dry:
			errs = append(errs, fmt.Errorf("node %s lacks its labels or taints", node.Name))
		default:
			errs = append(errs, api.PatchNode(ctx, node.Name, p))
		}
	}
	return errors.Join(errs...)
}
