package addon

import (
	"cmp"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
)

// ID names an object in a cluster.
type ID struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// IDOf takes an object that names no namespace to be in the given one, unless its kind is known to have none.
func IDOf(o objects.Object, namespace string) ID {
	id := ID{o.GetAPIVersion(), o.GetKind(), cmp.Or(o.GetNamespace(), namespace), o.GetName()}
	if namespaced, known := objects.Namespaced(o); known && !namespaced {
		id.Namespace = ""
	}
	return id
}

func (id ID) String() string { return id.Kind + " " + path.Join(id.Namespace, id.Name) }

// GroupKind is the kind without its version.
func (id ID) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(id.APIVersion, id.Kind).GroupKind()
}

// Same reports whether two IDs name one object, in whatever versions of its API.
func (id ID) Same(other ID) bool {
	return id.Name == other.Name && id.Namespace == other.Namespace && id.GroupKind() == other.GroupKind()
}

// Is reports whether the object has one of some kinds, written as in "Job.batch".
func (id ID) Is(kinds ...string) bool { return slices.Contains(kinds, id.GroupKind().String()) }

// IsNamespace reports whether the object is one.
func (id ID) IsNamespace() bool { return id.Is("Namespace") }

// IsCRD reports whether the object defines a kind.
func (id ID) IsCRD() bool { return id.Is("CustomResourceDefinition.apiextensions.k8s.io") }

// HoldsData reports whether deleting the object may delete what no bundle can bring back.
func (id ID) HoldsData() bool {
	return id.IsNamespace() || id.IsCRD() ||
		id.Is("PersistentVolumeClaim", "PersistentVolume", "VolumeSnapshot.snapshot.storage.k8s.io")
}

// IsCustom reports whether the object's kind is not one of Kubernetes' own.
func (id ID) IsCustom() bool {
	group := id.GroupKind().Group
	return !scheme.Scheme.IsGroupRegistered(group) && !id.IsCRD() && group != "apiregistration.k8s.io"
}
