package node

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
)

const (
	marksAnnotation = "kubeferry.io/marks"
	markedLabel     = "kubeferry.io/marked"
)

// marks are the labels and taints that the cluster file last gave a node. Those
// that others gave it are not among them, and so are never removed.
type marks struct {
	Generation int               `json:"generation"`
	Labels     map[string]string `json:"labels"`
	Taints     []string          `json:"taints"`
}

// patch returns what brings a node to these marks, if it has older ones.
func (want marks) patch(node corev1.Node) (p kube.NodePatch, needed bool) {
	var had marks
	_ = json.Unmarshal([]byte(node.Annotations[marksAnnotation]), &had) // None is as good as empty.
	if had.Generation > want.Generation || maps.Equal(had.Labels, want.Labels) && slices.Equal(had.Taints, want.Taints) {
		return p, false
	}
	encoded, _ := json.Marshal(want)
	p = kube.Annotate(marksAnnotation, new(string(encoded)))
	p.Metadata.ResourceVersion, p.Metadata.Labels = node.ResourceVersion, map[string]*string{markedLabel: new("true")}
	for key := range had.Labels {
		p.Metadata.Labels[key] = nil
	}
	for key, value := range want.Labels {
		p.Metadata.Labels[key] = &value
	}
	taints := slices.DeleteFunc(append([]corev1.Taint{}, node.Spec.Taints...), func(t corev1.Taint) bool {
		return slices.ContainsFunc(slices.Concat(had.Taints, want.Taints), func(text string) bool { return t.MatchTaint(new(kube.ParseTaint(text))) })
	})
	for _, text := range want.Taints {
		taints = append(taints, kube.ParseTaint(text))
	}
	p.Spec.Taints = &taints
	return p, true
}

// markNodes labels and taints the nodes that match a selector. A kubelet may not do all that itself.
func (m *machine) markNodes(ctx context.Context, api *kube.Client, selector string, dry bool) error {
	nodes, err := api.Nodes(ctx, selector)
	known := map[string]cluster.Node{}
	for _, n := range m.kit.Cluster.Nodes {
		known[n.Name] = n
	}
	for _, node := range nodes {
		n, ok := known[node.Name]
		want := marks{Generation: m.kit.Site.Generation}
		want.Labels, want.Taints = config.Node{Node: n}.Marks()
		switch p, needed := want.patch(node); {
		case !ok || !needed:
		case dry:
			err = errors.Join(err, fmt.Errorf("node %s lacks its labels or taints", node.Name))
		default:
			err = errors.Join(err, api.PatchNode(ctx, node.Name, p))
		}
	}
	return err
}
