package kube

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodePath is the path of a node.
func NodePath(name string) string { return "/api/v1/nodes/" + name }

// Node reads one node.
func (c *Client) Node(ctx context.Context, name string) (node corev1.Node, err error) {
	err = c.Get(ctx, NodePath(name), &node)
	return node, err
}

// Nodes lists the nodes that match a label selector, which may be empty.
func (c *Client) Nodes(ctx context.Context, selector string) ([]corev1.Node, error) {
	var list corev1.NodeList
	err := c.Get(ctx, "/api/v1/nodes?labelSelector="+url.QueryEscape(selector), &list)
	return list.Items, err
}

// CreateNode registers a node ahead of its kubelet.
func (c *Client) CreateNode(ctx context.Context, node corev1.Node) error {
	return c.Create(ctx, "/api/v1/nodes", node)
}

// DeleteNode removes a node. One that is not there is no error.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	return c.Delete(ctx, NodePath(name))
}

// NodeReady says why a node is not Ready.
func NodeReady(node corev1.Node) error {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue {
			return nil
		} else if c.Type == corev1.NodeReady {
			return fmt.Errorf("node %s is not Ready: %s", node.Name, c.Message)
		}
	}
	return fmt.Errorf("node %s has not reported", node.Name)
}

// NodePatch is a merge patch on a node. A nil value removes its key.
type NodePatch struct {
	Metadata struct {
		// ResourceVersion, if set, makes the patch fail if the node has changed.
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable *bool           `json:"unschedulable,omitempty"`
		Taints        *[]corev1.Taint `json:"taints,omitempty"`
	} `json:"spec"`
}

// Annotate returns a patch that sets one annotation, or removes it if value is nil.
func Annotate(key string, value *string) NodePatch {
	var p NodePatch
	p.Metadata.Annotations = map[string]*string{key: value}
	return p
}

// PatchNode changes a node.
func (c *Client) PatchNode(ctx context.Context, name string, p NodePatch) error {
	return c.merge(ctx, NodePath(name), p)
}

// ParseTaint reads a valid key=value:Effect.
func ParseTaint(text string) corev1.Taint {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
}

// Evict asks every movable pod on a node to leave, within its disruption
// budget. It fails, naming them, for as long as any remains.
func (c *Client) Evict(ctx context.Context, node string) error {
	pods, err := c.Pods(ctx, node)
	for _, p := range slices.DeleteFunc(pods, stays) {
		why := errors.New("it is stopping")
		if p.DeletionTimestamp == nil {
			eviction := metav1.PartialObjectMetadata{
				TypeMeta: metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"}, ObjectMeta: metav1.ObjectMeta{Name: p.Name, Namespace: p.Namespace},
			}
			if refusal := c.Create(ctx, PodPath(p.Namespace, p.Name)+"/eviction", eviction); refusal != nil && !apierrors.IsNotFound(refusal) {
				why = refusal
			}
		}
		err = errors.Join(err, fmt.Errorf("pod %s/%s is still on %s: %w", p.Namespace, p.Name, node, why))
	}
	return err
}

// stays covers a pod with no controller too: nothing would start it again elsewhere.
func stays(p corev1.Pod) bool {
	owner := metav1.GetControllerOf(&p)
	return owner == nil || owner.Kind == "DaemonSet" || owner.Kind == "Node" || p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}
