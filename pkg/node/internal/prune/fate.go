// Package prune removes the objects that have left an add-on, and never one that holds data or that another owns.
package prune

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
)

// Action is what becomes of an object.
type Action int

// The actions.
const (
	// Forget is for an object that is gone, or that the add-on still has under another spelling.
	Forget Action = iota
	// Yield leaves it to its other owners.
	Yield
	Keep
	Delete
	DeleteIfEmpty
)

// Fate is an action on an object, and the reason for keeping it.
type Fate struct {
	inventory.Entry
	Action Action
	Why    string
}

func (f Fate) String() string {
	switch f.Action {
	case Keep:
		return f.ID.String() + " stays, as " + f.Why
	case Yield:
		return f.ID.String() + " stays, as it is not only this add-on's"
	case DeleteIfEmpty:
		return f.ID.String() + " is to be deleted if it is empty"
	default:
		return f.ID.String() + " is to be deleted"
	}
}

// facts are all that decides the fates of some objects that leave an add-on together.
type facts struct {
	addon   string
	leaving []inventory.Entry
	// live has the metadata of each of them, or nil.
	live []*metav1.ObjectMeta
	// staying are this add-on's other objects, and others those of the other add-ons.
	staying, others []inventory.Entry
	// volumes are the cluster's PersistentVolumeClaims.
	volumes []metav1.ObjectMeta
	purge   bool
}

func (f facts) fates() []Fate {
	var fates []Fate
	for i, e := range f.leaving {
		fate := Fate{Entry: e}
		fate.Action, fate.Why = f.decide(e, f.live[i])
		fates = append(fates, fate)
	}
	return fates
}

func (f facts) decide(e inventory.Entry, live *metav1.ObjectMeta) (Action, string) {
	switch {
	case live == nil || has(f.staying, e, live):
		return Forget, ""
	case e.Foreign || isKubernetes(e) || has(f.others, e, live) || f.stampedByAnother(live):
		return Yield, ""
	case f.purge:
		return Delete, ""
	case e.Keep || inventory.AsksToStay(live.Annotations):
		return Keep, "its " + inventory.ResourcePolicy + " is keep"
	case e.IsNamespace():
		return DeleteIfEmpty, ""
	case e.IsCRD():
		return Keep, "deleting it would delete every object of its kind"
	case e.HoldsData():
		return Keep, "it holds data"
	case f.volumeOf(e) != "":
		return Keep, "deleting it would delete its PersistentVolumeClaim " + f.volumeOf(e)
	case e.Inherited:
		return Keep, "it was there before the attempt that failed"
	case e.Is("Secret") && f.leavesVolumesIn(e.Namespace):
		return Keep, "the data in the volumes that stay may need it"
	}
	return Delete, ""
}

// has allows for a custom kind with no namespaces, whose entries have their add-on's all the same.
func has(entries []inventory.Entry, e inventory.Entry, live *metav1.ObjectMeta) bool {
	return slices.ContainsFunc(entries, func(other inventory.Entry) bool {
		if live.Namespace == "" {
			other.Namespace = e.Namespace
		}
		return other.Same(e.ID)
	})
}

func isKubernetes(e inventory.Entry) bool {
	return e.Is("ServiceAccount") && e.Name == "default" ||
		e.IsNamespace() && slices.Contains([]string{"default", "kube-system", "kube-public", "kube-node-lease"}, e.Name)
}

func (f facts) stampedByAnother(live *metav1.ObjectMeta) bool {
	for name := range live.Annotations {
		if strings.HasPrefix(name, kube.StampPrefix) && name != kube.Stamp(kube.Manager(f.addon)) {
			return true
		}
	}
	return false
}

// volumeOf names a volume that would go with an object. A pod owns only scratch space.
func (f facts) volumeOf(e inventory.Entry) string {
	for _, volume := range f.volumes {
		for _, owner := range volume.OwnerReferences {
			mayOwn := volume.Namespace == e.Namespace && !e.Is("Pod") || e.IsCustom()
			if mayOwn && owner.Kind == e.Kind && owner.Name == e.Name {
				return volume.Name
			}
		}
	}
	return ""
}

// leavesVolumesIn reports whether data stays behind in a namespace, which a generated password may be the only key to.
func (f facts) leavesVolumesIn(namespace string) bool {
	hasVolumes := slices.ContainsFunc(f.volumes, func(v metav1.ObjectMeta) bool { return v.Namespace == namespace })
	hasData := func(e inventory.Entry) bool {
		return e.Is("PersistentVolumeClaim", "StatefulSet.apps") || f.volumeOf(e) != ""
	}
	// When a whole add-on goes, the data may be that of another in the same bundle.
	goesOn := slices.ContainsFunc(f.staying, func(e inventory.Entry) bool { return !e.Hook && !e.IsNamespace() })
	return hasVolumes && (!goesOn || slices.ContainsFunc(f.leaving, hasData))
}
