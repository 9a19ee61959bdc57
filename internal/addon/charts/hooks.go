package charts

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
)

type phase int

const (
	never phase = iota
	before
	during
	after
)

func annotations(o objects.Object) map[string]any {
	field, _, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", "annotations")
	all, _ := field.(map[string]any)
	return all
}

// QuoteWeight makes text of a hook's weight. Helm reads a number there, and the API server refuses one.
func QuoteWeight(o objects.Object) {
	if weight, isNumber := annotations(o)[release.HookWeightAnnotation].(int64); isNumber {
		annotations(o)[release.HookWeightAnnotation] = fmt.Sprint(weight)
	}
}

// Events returns when a hook runs, such as "pre-install,pre-upgrade", or "" for any other object.
func Events(o objects.Object) string {
	events, _ := annotations(o)[release.HookAnnotation].(string)
	return strings.ToLower(events)
}

// IsTest reports whether an object is only for `helm test`.
func IsTest(o objects.Object) bool {
	return Events(o) != "" && !strings.Contains(Events(o), "pre-") && !strings.Contains(Events(o), "post-")
}

// Installs reports whether `helm install` creates an object.
func Installs(o objects.Object) bool { return phaseOf(o) != never }

func phaseOf(o objects.Object) phase {
	switch events := Events(o); {
	case events == "":
		return during
	case strings.Contains(events, release.HookPreInstall.String()):
		return before
	case strings.Contains(events, release.HookPostInstall.String()):
		return after
	}
	return never
}

func weight(o objects.Object) int {
	n, _ := strconv.Atoi(o.GetAnnotations()[release.HookWeightAnnotation])
	return n
}

func kindRank(o objects.Object) int {
	if i := slices.Index(releaseutil.InstallOrder, o.GetKind()); i >= 0 {
		return i
	}
	return len(releaseutil.InstallOrder)
}

// InstallOrder sorts objects as Helm installs them, with install hooks around the others.
func InstallOrder(all []objects.Object) []objects.Object {
	return slices.SortedStableFunc(slices.Values(all), func(a, b objects.Object) int {
		return cmp.Or(
			cmp.Compare(phaseOf(a), phaseOf(b)), cmp.Compare(weight(a), weight(b)), cmp.Compare(kindRank(a), kindRank(b)))
	})
}
