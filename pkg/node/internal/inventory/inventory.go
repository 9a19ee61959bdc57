// Package inventory is the cluster's list of each add-on's objects. An object is
// listed before it is made, so that it can be pruned whatever was interrupted.
package inventory

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/node/kube"
)

// Inventory is what the cluster has of one add-on.
type Inventory struct {
	Format    int    `json:"format"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Bundle is the name of its bundle, and Core is true if that holds Kubernetes.
	Bundle string `json:"bundle"`
	Core   bool   `json:"core,omitempty"`
	// Position is its place among that bundle's add-ons.
	Position int `json:"position,omitempty"`
	// Version is the chart's that last came up.
	Version string `json:"version,omitempty"`
	// Settings is the generation of the newest kit that has given it site settings, or taken them away.
	Settings int `json:"settings,omitempty"`

	// Helm is true from before a Helm release is made until it is gone.
	Helm bool `json:"helm,omitempty"`
	// Revision is the release's that last came up.
	Revision int `json:"revision,omitempty"`
	// Adopting is true until a release has come up with the objects that were there before it.
	Adopting bool `json:"adopting,omitempty"`
	// Interrupted is true while objects may be those of a revision that Helm no longer has on record.
	Interrupted bool `json:"interrupted,omitempty"`
	// ManifestsChanged is true while the manifests that follow the release may be those of a failed attempt.
	ManifestsChanged bool `json:"manifestsChanged,omitempty"`

	Entries []Entry `json:"objects"`
}

// State is where an object stands. It is empty while the add-on has the object.
type State string

const (
	// Departed objects have left the add-on, and are still to be pruned.
	Departed State = "departed"
	// Kept objects have left the add-on, and stay until they are purged.
	Kept State = "kept"
)

// Entry is one object.
type Entry struct {
	addon.ID
	State State `json:"state,omitempty"`
	// Foreign is true if the site had the object before the add-on did. It is never deleted.
	Foreign bool `json:"foreign,omitempty"`
	// Inherited is true if an add-on had the object before this attempt, and so a failure must leave it.
	Inherited bool `json:"inherited,omitempty"`
	// Keep is true if the object asks to outlive its add-on.
	Keep bool `json:"keep,omitempty"`
	// Hook is true if Helm makes it only for a while, and Released if it is one of the release's other objects.
	Hook     bool `json:"hook,omitempty"`
	Released bool `json:"released,omitempty"`
}

// Ref names the object to the API.
func (e Entry) Ref() kube.Ref { return kube.Ref(e.ID) }

// Lasts reports whether the object should exist for as long as the add-on has it.
func (e Entry) Lasts() bool { return !e.Hook && !e.Is("Job.batch", "Pod") }

// Annotations by which Helm leaves an object when it would delete it. Guarded says that the policy is ours.
const (
	ResourcePolicy = "helm.sh/resource-policy"
	Guarded        = "kubeferry.io/guarded"
)

// ReleaseName is the annotation by which Helm knows a release's objects.
const ReleaseName = "meta.helm.sh/release-name"

// EntriesOf describes an add-on's objects.
func EntriesOf(parts addon.Parts, namespace string) (entries []Entry) {
	for _, o := range parts.All() {
		byHelm := slices.Contains(parts.Release, o)
		isHook := byHelm && charts.Events(o) != ""
		entry := Entry{ID: addon.IDOf(o, namespace), Hook: isHook, Released: byHelm && !isHook}
		entry.Keep = AsksToStay(o.GetAnnotations())
		if i := index(entries, entry.ID); i < 0 {
			entries = append(entries, entry)
		} else if !isHook { // A hook stands in for it.
			entries[i] = entry
		}
	}
	return entries
}

// AsksToStay reports whether an object's chart, or a user, has told Helm to keep it.
func AsksToStay(annotations map[string]string) bool {
	return strings.EqualFold(annotations[ResourcePolicy], "keep") && annotations[Guarded] == ""
}

func index(entries []Entry, id addon.ID) int {
	return slices.IndexFunc(entries, func(e Entry) bool { return e.Same(id) })
}

// Find returns an object's entry, or nil.
func (inv *Inventory) Find(id addon.ID) *Entry {
	if i := index(inv.Entries, id); i >= 0 {
		return &inv.Entries[i]
	}
	return nil
}

// In returns the entries that are in a state.
func (inv *Inventory) In(state State) []Entry {
	return slices.DeleteFunc(slices.Clone(inv.Entries), func(e Entry) bool { return e.State != state })
}

// Current returns the entries of the objects that the add-on has.
func (inv *Inventory) Current() []Entry { return inv.In("") }

// Except returns the current entries that are not among others.
func (inv *Inventory) Except(others []Entry) []Entry {
	return slices.DeleteFunc(inv.Current(), func(e Entry) bool { return index(others, e.ID) >= 0 })
}

// Add lists objects as the add-on's. What is known of an object's origin stays.
func (inv *Inventory) Add(entries []Entry) {
	for _, e := range entries {
		if known := inv.Find(e.ID); known != nil {
			e.Foreign = known.Foreign
			e.Inherited = known.Inherited || known.State == Kept
			*known = e
		} else {
			inv.Entries = append(inv.Entries, e)
		}
	}
}

// WithHooks adds to some entries the hooks that were made to last. A chart may render
// a Secret only when it is installed, and go on using it.
func (inv *Inventory) WithHooks(entries []Entry) []Entry {
	lasting := slices.DeleteFunc(inv.Except(entries), func(e Entry) bool { return !e.Hook || e.Is("Job.batch", "Pod") })
	return slices.Concat(entries, lasting)
}

// CameUp says that the add-on works with these objects, and has no others.
func (inv *Inventory) CameUp(entries []Entry) {
	inv.Narrow(inv.WithHooks(entries))
	for i := range inv.Entries {
		inv.Entries[i].Inherited = false
	}
}

// Narrow says that the add-on has only these objects now.
func (inv *Inventory) Narrow(entries []Entry) {
	for _, e := range inv.Except(entries) {
		inv.Find(e.ID).State = Departed
	}
}

// Forget takes an object off the list.
func (inv *Inventory) Forget(id addon.ID) {
	inv.Entries = slices.DeleteFunc(inv.Entries, func(e Entry) bool { return e.Same(id) })
}

// Made reports whether an object that exists was made by kubeferry, or by this add-on's Helm release.
func (inv *Inventory) Made(live *metav1.ObjectMeta) bool {
	for name := range live.Annotations {
		if strings.HasPrefix(name, kube.StampPrefix) {
			return true
		}
	}
	return inv.InRelease(live)
}

// InRelease reports whether Helm takes an object for one of this add-on's release.
func (inv *Inventory) InRelease(live *metav1.ObjectMeta) bool {
	return live.Annotations[ReleaseName] == inv.Name &&
		live.Annotations["meta.helm.sh/release-namespace"] == inv.Namespace
}
