package fake

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/node/kube"
)

func (c apiClient) Metadata(ctx context.Context, r kube.Ref) (meta *metav1.ObjectMeta, err error) {
	err = c.request(ctx, admin, func(e *etcdServer) error {
		if stored, exists := e.state.api.objects[refKey(r)]; exists {
			meta = &metav1.ObjectMeta{Name: r.Name, Namespace: r.Namespace, Annotations: maps.Clone(stored.annotations)}
		}
		return nil
	})
	return meta, err
}

// List selects by a label's name.
func (c apiClient) List(ctx context.Context, kind kube.Ref, selector string) (all []metav1.ObjectMeta, err error) {
	err = c.request(ctx, admin, func(e *etcdServer) error {
		for _, name := range slices.Sorted(maps.Keys(e.state.api.configMaps)) {
			if m := e.state.api.configMaps[name]; kind.Kind == "ConfigMap" && m.Labels[selector] != "" {
				all = append(all, *m.ObjectMeta.DeepCopy())
			}
		}
		all = slices.Concat(all, e.state.api.list(kind, selector), c.world.nodeMetrics(&e.state.api, kind))
		return nil
	})
	return all, err
}

// list returns applied objects, by name.
func (api *apiState) list(kind kube.Ref, label string) (all []metav1.ObjectMeta) {
	for key, o := range api.objects {
		name, isOfKind := strings.CutPrefix(key, kind.Kind+"/")
		if isOfKind && (label == "" || o.labels[label] != "") && (kind.Namespace == "" || kind.Namespace == o.namespace) {
			name = strings.TrimPrefix(name, o.namespace+".")
			all = append(all, metav1.ObjectMeta{
				Name: name, Namespace: o.namespace, Labels: maps.Clone(o.labels), Annotations: maps.Clone(o.annotations),
			})
		}
	}
	slices.SortFunc(all, func(a, b metav1.ObjectMeta) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	return all
}

func (c apiClient) Remove(ctx context.Context, r kube.Ref) error {
	key := refKey(r)
	return c.change(ctx, admin, func(e *etcdServer) error {
		return e.erase(func(s *etcdState) {
			if r.Kind == "ConfigMap" {
				s.api.configMaps = without(s.api.configMaps, r.Name)
			}
			s.api.objects = without(s.api.objects, key)
			s.api.workloads = slices.DeleteFunc(slices.Clone(s.api.workloads), func(other string) bool { return other == key })
		})
	})
}

// Yield does nothing, as the model has no fields.
func (apiClient) Yield(context.Context, kube.Ref, string, ...string) error { return nil }

// Kinds has the one that keeps a namespace.
func (apiClient) Kinds(context.Context) ([]kube.Kind, error) {
	claims := metav1.APIResource{Kind: "PersistentVolumeClaim", Namespaced: true, Verbs: []string{"list", "delete"}}
	return []kube.Kind{{APIVersion: "v1", APIResource: claims}}, nil
}

// Secret finds none: only Helm add-ons read one, and the model has no Helm.
func (apiClient) Secret(_ context.Context, name string) (corev1.Secret, error) {
	return corev1.Secret{}, apierrors.NewNotFound(corev1.Resource("secrets"), name)
}

// RestartOutdatedPods does nothing, as the model has no StatefulSets.
func (apiClient) RestartOutdatedPods(context.Context, kube.Ref) error { return nil }
