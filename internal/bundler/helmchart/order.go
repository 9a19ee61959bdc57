package helmchart

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/kubeferry/kubeferry/internal/bundler/objects"
)

type phase int

const (
	never phase = iota
	before
	during
	after
)

func phaseOf(o objects.Object) phase {
	events, isHook := o.GetAnnotations()[release.HookAnnotation]
	switch events = strings.ToLower(events); {
	case !isHook:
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

// installOrder puts install hooks around the other objects, and drops the
// hooks for tests, upgrades, rollbacks and deletion.
func installOrder(all []objects.Object) []objects.Object {
	all = slices.DeleteFunc(all, func(o objects.Object) bool { return phaseOf(o) == never })
	slices.SortStableFunc(all, func(a, b objects.Object) int {
		return cmp.Or(cmp.Compare(phaseOf(a), phaseOf(b)), cmp.Compare(weight(a), weight(b)), cmp.Compare(kindRank(a), kindRank(b)))
	})
	return all
}
