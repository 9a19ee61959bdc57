package inventory

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/node/kube"
)

// holding is a cluster with one inventory.
type holding struct {
	kube.API
	text string
}

func (h holding) ConfigMap(context.Context, string) (corev1.ConfigMap, error) {
	return corev1.ConfigMap{Data: map[string]string{dataKey: h.text}}, nil
}

func TestTheStoredInventoryOpensWhole(t *testing.T) {
	data, err := os.ReadFile("../../../../testdata/formats/addon-v1/inventory.json")
	if err != nil {
		t.Fatal(err)
	}
	want := &Inventory{
		Format: 1, Name: "web", Namespace: "web", Bundle: "web", Version: "1.0.0", Helm: true, Revision: 2,
		Entries: []Entry{
			{ID: addon.ID{APIVersion: "v1", Kind: "Namespace", Name: "web"}},
			{ID: addon.ID{APIVersion: "v1", Kind: "ServiceAccount", Namespace: "web", Name: "moved"}, Released: true},
			{ID: addon.ID{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "web", Name: "web"}, Released: true},
		},
	}
	got, err := Read(t.Context(), holding{text: string(data)}, "web")
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, and inventory (-want +got):\n%s", err, diff)
	}
	newer := strings.Replace(string(data), `"format":1`, `"format":2`, 1)
	_, err = Read(t.Context(), holding{text: newer}, "web")
	if err == nil || !strings.Contains(err.Error(), "format 2 of add-on web needs a newer nodeinstall") {
		t.Errorf("got %v, want the newer format refused by name", err)
	}
}
