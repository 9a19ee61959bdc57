package charts

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
)

func (r Release) capabilities(crds map[string]string) (*common.Capabilities, error) {
	kubeVersion, err := common.ParseKubeVersion(r.KubeVersion)
	if err != nil {
		return nil, err
	}
	served := append(apiVersions(*kubeVersion), r.APIVersions...)
	if r.OwnCRDs {
		var defined []string
		for name, text := range crds {
			some, err := Parse(text)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			defined = append(defined, Defined(some)...)
		}
		slices.Sort(defined)
		served = append(served, defined...)
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *kubeVersion
	capabilities.APIVersions = served
	return capabilities, nil
}

// Defined lists the APIs that the CRDs among some objects serve, as .Capabilities.APIVersions has them.
func Defined(all []objects.Object) (apis []string) {
	for _, o := range all {
		if !objects.IsCRD(o) {
			continue
		}
		group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
		listed, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "versions")
		versions, _ := listed.([]any)
		for _, version := range versions {
			if fields, _ := version.(map[string]any); fields["served"] == true {
				api := fmt.Sprintf("%s/%v", group, fields["name"])
				apis = append(apis, api, api+"/"+kind)
			}
		}
	}
	return apis
}

// apiVersions stands in for discovery: the stable APIs, alone and with their
// kinds. Helm's own list has no kinds, and has beta APIs that no cluster
// serves by default, so charts would pick the wrong ones.
func apiVersions(kube common.KubeVersion) []string {
	minor, _ := strconv.Atoi(kube.Minor)
	served := []string{"apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1/APIService"}
	for gvk, t := range scheme.Scheme.AllKnownTypes() {
		stable := strings.HasPrefix(gvk.Version, "v") && !strings.ContainsAny(gvk.Version, "ab")
		if !stable || !strings.HasSuffix(t.PkgPath(), "/"+gvk.Version) {
			continue
		}
		if aged, ok := reflect.New(t).Interface().(interface{ APILifecycleIntroduced() (int, int) }); ok {
			if _, since := aged.APILifecycleIntroduced(); since > minor {
				continue
			}
		}
		served = append(served, gvk.GroupVersion().String(), gvk.GroupVersion().String()+"/"+gvk.Kind)
	}
	slices.Sort(served)
	return slices.Compact(served)
}
