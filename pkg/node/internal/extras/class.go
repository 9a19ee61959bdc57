package extras

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	defaultClass     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultClass = "storageclass.beta.kubernetes.io/is-default-class"
)

func isClass(o kube.Object) bool { return o.GetKind() == "StorageClass" }

func isDefault(class metav1.ObjectMeta) bool {
	return class.Annotations[defaultClass] == "true" || class.Annotations[betaDefaultClass] == "true"
}

func asDefault(class kube.Object, is bool) kube.Object {
	class.Unstructured = class.DeepCopy()
	annotations := class.GetAnnotations()
	annotations[defaultClass] = strconv.FormatBool(is)
	class.SetAnnotations(annotations)
	return class
}

// readClasses returns the cluster's copy of our class, or nil, and the name of another class that is the default.
func readClasses(
	ctx context.Context, api kube.API, class kube.Object,
) (ours *metav1.ObjectMeta, otherDefault string, _ error) {
	all, err := api.List(ctx, kube.Ref{APIVersion: class.GetAPIVersion(), Kind: class.GetKind()}, "")
	for _, live := range all {
		if live.Name == class.GetName() {
			ours = &live
		} else if isDefault(live) {
			otherDefault = live.Name
		}
	}
	return ours, otherDefault, step.Unknown(err)
}

// withClassIfAbsent leaves out a storage class that exists, so that whatever the site does to it lasts.
func withClassIfAbsent(ctx context.Context, api kube.API, objects []kube.Object) ([]kube.Object, error) {
	i := slices.IndexFunc(objects, isClass)
	if i < 0 {
		return objects, nil
	}
	ours, otherDefault, err := readClasses(ctx, api, objects[i])
	if ours != nil {
		return slices.Delete(objects, i, i+1), err
	}
	objects[i] = asDefault(objects[i], otherDefault == "")
	return objects, err
}

// YieldSteps have our storage class stop being the default once the site has one. Of two, Kubernetes
// takes the newer, so that is no drift. But an add-on's class may be of the same second as ours.
func YieldSteps(s *session.Session, n desired.Node) []step.Step {
	k := newKeeper(s, n)
	if !slices.Contains(k.wanted, catalog.LocalVolumes) || s.Run.DryRun {
		return nil
	}
	yield := func(dry bool) func(context.Context, kube.API) error {
		return func(ctx context.Context, api kube.API) error {
			objects, err := k.objects(catalog.LocalVolumes)
			if err != nil {
				return err
			}
			class := objects[slices.IndexFunc(objects, isClass)]
			ours, otherDefault, err := readClasses(ctx, api, class)
			switch {
			case ours == nil || otherDefault == "" || ours.Annotations[defaultClass] != "true" || !isOnlyOurs(ours, class):
				return err
			case dry:
				return fmt.Errorf("the storage class %s is the default too", otherDefault)
			}
			return api.Apply(ctx, asDefault(class, false))
		}
	}
	return []step.Step{{
		Name:     "leave the default storage class to the site",
		Phase:    "cluster",
		Optional: true,
		Check:    step.Unless(s.WithAPI(yield(true))),
		Apply:    func(ctx context.Context) error { return k.until(ctx, yield(false)) },
	}}
}
