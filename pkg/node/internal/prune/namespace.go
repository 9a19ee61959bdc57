package prune

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/node/kube"
)

// fleeting are the kinds that controllers leave behind, and that nobody would miss.
var fleeting = []string{"Event", "Endpoints", "EndpointSlice", "Lease"}

// occupant says why a namespace must stay, or returns "". Not finding out is a reason too.
func occupant(ctx context.Context, api kube.API, namespace string) string {
	kinds, err := api.Kinds(ctx)
	if err != nil {
		return fmt.Sprintf("it may not be empty: %v", err)
	}
	for _, kind := range kinds {
		stored := slices.Contains(kind.Verbs, "list") && slices.Contains(kind.Verbs, "delete")
		if !kind.Namespaced || !stored || slices.Contains(fleeting, kind.Kind) {
			continue
		}
		all, err := api.List(ctx, kube.Ref{APIVersion: kind.APIVersion, Kind: kind.Kind, Namespace: namespace}, "")
		if err != nil {
			return fmt.Sprintf("it may not be empty: %v", err)
		}
		if i := slices.IndexFunc(all, func(o metav1.ObjectMeta) bool { return counts(kind.Kind, o) }); i >= 0 {
			return fmt.Sprintf("it still has %s %s", kind.Kind, all[i].Name)
		}
	}
	return ""
}

// counts passes over what every namespace has, and over pods and the like, which follow their owners.
func counts(kind string, o metav1.ObjectMeta) bool {
	switch {
	case kind == "ServiceAccount" && o.Name == "default", kind == "ConfigMap" && o.Name == "kube-root-ca.crt":
		return false
	case slices.Contains([]string{"Pod", "ReplicaSet", "ControllerRevision", "Job"}, kind) && len(o.OwnerReferences) > 0:
		return false
	}
	return o.DeletionTimestamp == nil
}
