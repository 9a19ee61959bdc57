package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/node/kube"
)

// stubAPI has one node, whose pods stay while evictErr is set.
type stubAPI struct {
	kube.API
	node     corev1.Node
	evictErr error
}

func (a *stubAPI) Evict(context.Context, string) error { return a.evictErr }

func (a *stubAPI) PatchNode(_ context.Context, _ string, p kube.NodePatch) error {
	patched, err := jsonpatch.MergePatch(must(json.Marshal(a.node)), must(json.Marshal(p)))
	a.node = fromJSON[corev1.Node](patched)
	return err
}

func TestANodeGetsItsTurnOnlyOnceItIsDrained(t *testing.T) {
	u := &upgrade{target: "v2"}
	api := &stubAPI{evictErr: errors.New("a budget holds a pod")}
	expect.Error(t, u.grant(t.Context(), api, api.node, true), "")
	expect.Equal(t, "cordoned", true, api.node.Spec.Unschedulable)
	expect.Error(t, u.grant(t.Context(), api, api.node, true), "a budget holds a pod")
	expect.Equal(t, "turn", "", api.node.Annotations[turnAnnotation])
	api.evictErr = nil
	expect.Error(t, u.grant(t.Context(), api, api.node, true), "")
	expect.Equal(t, "turn", "v2", api.node.Annotations[turnAnnotation])
}

func TestATurnLiftsOnlyItsOwnCordon(t *testing.T) {
	u := &upgrade{target: "v2"}
	for _, cordoned := range []bool{false, true} {
		api := &stubAPI{node: corev1.Node{Spec: corev1.NodeSpec{Unschedulable: cordoned}}}
		for range 3 {
			expect.Error(t, u.grant(t.Context(), api, api.node, true), "")
		}
		expect.Error(t, endTurn(t.Context(), api, api.node), "")
		expect.Equal(t, "cordoned", cordoned, api.node.Spec.Unschedulable)
		expect.Equal(t, "annotations", 0, len(api.node.Annotations))
	}
}
