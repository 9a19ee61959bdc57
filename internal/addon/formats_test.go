package addon

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheStoredHelmAddonStillRenders(t *testing.T) {
	data, err := os.ReadFile("../../testdata/formats/addon-v1/helm.json")
	if err != nil {
		t.Fatal(err)
	}
	stored, err := Decode("web", "web", true, data)
	if err != nil {
		t.Fatal(err)
	}
	bundled := Bundled{"registry.example.com/lab/workload:v1"}
	parts, _, err := stored.ForSite(t.Context(), Cluster{KubeVersion: "v1.34.3"}, Site{}, bundled)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(stored.IDs(), IDs(parts.All(), "web")); diff != "" {
		t.Fatalf("its objects (-stored +rendered):\n%s", diff)
	}
	if labels := parts.Release[1].GetLabels(); labels["released"] != "yes" {
		t.Errorf("its values give the labels %v", labels)
	}
}
