package bundler

import (
	"errors"
	"slices"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// checkExtras refuses an add-on that serves the metrics API beside the extra, as a cluster has room for one.
func checkExtras(s *spec.Spec, all []objects.Object) error {
	servesMetrics := func(o objects.Object) bool {
		return o.GetKind() == "APIService" && o.GetName() == "v1beta1.metrics.k8s.io"
	}
	if slices.Contains(s.Extras, catalog.MetricsServer) && slices.ContainsFunc(all, servesMetrics) {
		return errors.New("it serves the metrics API, and so does the extra metrics-server; take one of them out")
	}
	return nil
}
