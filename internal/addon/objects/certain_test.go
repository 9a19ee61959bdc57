package objects

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubeferry/kubeferry/internal/catalog"
)

func manifest(apiVersion, kind, metadata string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {%s}\n", apiVersion, kind, metadata)
}

func certain(t *testing.T, text, kubernetes string) (problems []string) {
	t.Helper()
	all, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	before, _ := Encode(all)
	err = Certain(all, "shop", kubernetes)
	if after, _ := Encode(all); !slices.Equal(before, after) {
		t.Errorf("the objects changed from %s to %s", before, after)
	}
	if err == nil {
		return nil
	}
	return strings.Split(err.Error(), "\n")
}

// checkProblem wants no problem if want is empty, and otherwise one that holds it.
func checkProblem(t *testing.T, what string, got []string, want string) {
	t.Helper()
	if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0], want)) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func TestCertainKnowsEachVersionsAPIs(t *testing.T) {
	for _, c := range []struct{ apiVersion, kind, kubernetes, want string }{
		{"apps/v1", "Deployment", "v1.33.4", ""},
		{"apiregistration.k8s.io/v1", "APIService", "v1.37.2", ""},
		{"gateway.networking.k8s.io/v1", "Gateway", "v1.36.4", ""},
		{"snapshot.storage.k8s.io/v1", "VolumeSnapshotClass", "v1.36.4", ""},
		{"serving.knative.dev/v1", "Service", "v1.36.4", ""},
		{"apps/v1", "deployment", "v1.36.4", `did you mean "Deployment"?`},
		{"v1", "deployment", "", `did you mean "Deployment"?`},
		{"v1", "ConfigMpa", "", `did you mean "ConfigMap"?`},
		{"batch/v1", "Workflow", "", "use one of: CronJob, Job"},
		{"v1", "Deployment", "v1.36.4", "no v1 Deployment in Kubernetes 1.36; use apiVersion: apps/v1"},
		{"apps/v2", "Deployment", "", "in Kubernetes 1.33 to 1.37; use apiVersion: apps/v1"},
		{"core/v1", "Pod", "", "use apiVersion: v1"},
		{"apps/v1/x", "Deployment", "", "is not GROUP/VERSION"},
		{"batch/v1beta1", "CronJob", "", "removed in Kubernetes 1.25; use apiVersion: batch/v1"},
		{"extensions/v1beta1", "Ingress", "v1.33.4", "1.22; use apiVersion: networking.k8s.io/v1"},
		{"autoscaling/v2beta2", "HorizontalPodAutoscaler", "", "use apiVersion: autoscaling/v2"},
		{"policy/v1beta1", "PodSecurityPolicy", "v1.36.4", "pod-security.kubernetes.io/enforce"},
		{"networking.k8s.io/v1beta1", "ServiceCIDR", "v1.36.4", ""},
		{"networking.k8s.io/v1beta1", "ServiceCIDR", "v1.37.0", "removed in Kubernetes 1.37"},
		{"networking.k8s.io/v1beta1", "ServiceCIDR", "", ""},
		{"resource.k8s.io/v1", "DeviceClass", "v1.33.4", "new in Kubernetes 1.34, and the bundle has Kubernetes 1.33"},
		{"resource.k8s.io/v1", "DeviceClass", "v1.33.4", "resource.k8s.io/v1beta2, which the API server's"},
		{"resource.k8s.io/v1", "DeviceClass", "v1.34.0", ""},
		{"resource.k8s.io/v1", "DeviceClass", "", ""},
		{"scheduling.k8s.io/v1beta1", "PodGroup", "v1.34.3", "leave it out, or set `kubernetes`"},
	} {
		got := certain(t, manifest(c.apiVersion, c.kind, "name: x"), c.kubernetes)
		checkProblem(t, c.apiVersion+" "+c.kind+" on "+c.kubernetes, got, c.want)
	}
}

func TestCertainFindsConflicts(t *testing.T) {
	const rbac = "rbac.authorization.k8s.io/v1"
	crd := manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: ws.storage.k8s.io") +
		"spec: {group: storage.k8s.io, scope: Cluster, names: {kind: W}}\n"
	pair := func(apiVersion, kind, first, second string) string {
		return manifest(apiVersion, kind, "name: a, "+first) + manifest(apiVersion, kind, "name: a, "+second)
	}
	for name, c := range map[string]struct{ text, want string }{
		"equal copies":         {pair("v1", "Secret", "", ""), ""},
		"equal in effect":      {pair("v1", "Secret", "", "namespace: shop"), ""},
		"two namespaces":       {pair("v1", "Secret", "", "namespace: b, labels: {k: v}"), ""},
		"two groups":           {manifest("v1", "Service", "name: a") + manifest("a.example/v1", "Service", "name: a"), ""},
		"an unknown scope":     {pair("a.example/v1", "W", "namespace: a", "namespace: b, labels: {k: v}"), ""},
		"the default":          {pair("v1", "Secret", "", "namespace: shop, labels: {k: v}"), "Secret/a in namespace shop"},
		"a field in the first": {pair("v1", "Secret", "labels: {k: v}", ""), "differ at /metadata/labels/k;"},
		"a field in the last":  {pair("v1", "Secret", "", "labels: {k: v}"), "differ at /metadata/labels/k;"},
		"four copies":          {strings.Repeat(pair("v1", "Secret", "", "labels: {k: v}"), 2), "more than once"},
		"cluster-scoped":       {pair(rbac, "ClusterRole", "", "namespace: b, labels: {k: v}"), "ClusterRole/a is defined"},
		"a CRD's scope":        {crd + pair("storage.k8s.io/v9", "W", "", "namespace: b, labels: {k: v}"), "W/a is defined"},
		"two versions": {
			manifest("autoscaling/v1", "HorizontalPodAutoscaler", "name: a") +
				manifest("autoscaling/v2", "HorizontalPodAutoscaler", "name: a"),
			"differ at /apiVersion",
		},
	} {
		checkProblem(t, name, certain(t, c.text, "v1.36.4"), c.want)
	}
}

func TestCertainNamesEverythingAtOnce(t *testing.T) {
	text := manifest("batch/v1beta1", "CronJob", "name: a") + manifest("apps/v1", "deployment", "name: b") +
		manifest("v1", "Secret", "name: c") + manifest("v1", "Secret", "name: c, labels: {k: v}")
	got := certain(t, text, "v1.36.4")
	want := []string{"CronJob/a: ", "deployment/b: ", "Secret/c "}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got %q, want lines that start with %q", got, want)
	}
}

func TestTheTableCoversTheSupportedVersions(t *testing.T) {
	for minor := oldestMinor - 1; minor <= newestMinor+1; minor++ {
		_, err := catalog.Release(fmt.Sprintf("v1.%d.0", minor))
		if described := oldestMinor <= minor && minor <= newestMinor; described != (err == nil) {
			t.Errorf("the catalog and builtin.yaml disagree on whether 1.%d is supported", minor)
		}
	}
}

// A stable kind that the table lacked would be refused although it works.
func TestTheTableHasClientGosStableKinds(t *testing.T) {
	notResources := []string{"Eviction", "RangeAllocation", "Scale", "TokenRequest", "PodStatusResult"}
	for gvk, goType := range scheme.Scheme.AllKnownTypes() {
		_, err := meta.Accessor(reflect.New(goType).Interface())
		if err != nil || strings.ContainsAny(gvk.Version, "ab") || slices.Contains(notResources, gvk.Kind) {
			continue
		}
		if len(findAPIs(func(a api) bool { return a.GroupVersionKind == gvk && a.removed == 0 })) != 1 {
			t.Errorf("builtin.yaml does not list %s once", gvk)
		}
	}
}
