package helmchart

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/client-go/kubernetes/scheme"
)

var remoteReference = regexp.MustCompile(`"\$ref"\s*:\s*"(?i:https?|file):`)

// dropRemoteSchemas keeps Helm from fetching what a values schema refers to,
// which would be unpinned and would bypass mirrors and --offline.
func dropRemoteSchemas(c *chart.Chart) {
	if remoteReference.Match(c.Schema) {
		c.Schema = nil
	}
	for _, sub := range c.Dependencies() {
		dropRemoteSchemas(sub)
	}
}

// apiVersions stands in for discovery: the stable APIs, alone and with their
// kinds. Helm's own list has no kinds, and has beta APIs that no cluster
// serves by default, so charts would pick the wrong ones.
func apiVersions(kube common.KubeVersion) []string {
	minor, _ := strconv.Atoi(kube.Minor)
	served := []string{"apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1/APIService"}
	for gvk, t := range scheme.Scheme.AllKnownTypes() {
		if !strings.HasPrefix(gvk.Version, "v") || strings.ContainsAny(gvk.Version, "ab") || !strings.HasSuffix(t.PkgPath(), "/"+gvk.Version) {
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
