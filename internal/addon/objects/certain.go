package objects

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Certain names all that is sure to go wrong on site: built-in kinds and versions
// that this Kubernetes does not have, and differing objects with one identity.
// Objects that name no namespace count as being in the given one. If kubernetes
// is empty, an API passes if any supported version has it.
func Certain(all []Object, namespace, kubernetes string) error {
	target := minors{oldestMinor, newestMinor}
	if kubernetes != "" {
		parsed, err := utilversion.ParseGeneric(kubernetes)
		if err != nil {
			return fmt.Errorf("read the Kubernetes version: %w", err)
		}
		target = minors{int(parsed.Minor()), int(parsed.Minor())}
	}
	custom := customKinds(all)
	var errs []error
	for _, o := range all {
		if _, defined := custom[o.GroupVersionKind().GroupKind()]; defined {
			continue
		}
		if err := target.check(o); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", Name(o), err))
		}
	}
	return errors.Join(append(errs, conflicts(all, namespace, custom)...)...)
}

// customKinds tells, for each kind that the objects' own CRDs define, whether it is namespaced.
func customKinds(all []Object) map[schema.GroupKind]bool {
	kinds := map[schema.GroupKind]bool{}
	for _, o := range all {
		if IsCRD(o) {
			group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
			scope, _, _ := unstructured.NestedString(o.Object, "spec", "scope")
			kinds[schema.GroupKind{Group: group, Kind: kind}] = scope != "Cluster"
		}
	}
	return kinds
}

func (m minors) String() string {
	if m.first == m.last {
		return fmt.Sprintf("Kubernetes 1.%d", m.first)
	}
	return fmt.Sprintf("Kubernetes 1.%d to 1.%d", m.first, m.last)
}

// check says why no version in the range has an object's API.
func (m minors) check(o Object) error {
	gv, err := schema.ParseGroupVersion(o.GetAPIVersion())
	if err != nil {
		return fmt.Errorf("its apiVersion %q is not GROUP/VERSION; write it like apps/v1", o.GetAPIVersion())
	}
	gvk := gv.WithKind(o.GetKind())
	group := findAPIs(func(a api) bool { return a.Group == gvk.Group })
	kindIsBuiltIn := slices.ContainsFunc(builtinAPIs(), func(a api) bool { return a.Kind == gvk.Kind })
	// A CRD's group has a dot, so core/v1 Pod or app/v1 Deployment can only be a slip.
	if len(group) == 0 && (strings.Contains(gvk.Group, ".") || !kindIsBuiltIn) {
		return nil
	}
	i := slices.IndexFunc(group, func(a api) bool { return a.GroupVersionKind == gvk })
	switch {
	case i >= 0 && group[i].in(m):
		return nil
	case i >= 0 && group[i].since > m.last:
		return fmt.Errorf("%s %s is new in Kubernetes 1.%d, and the bundle has %s; %s",
			gv, gvk.Kind, group[i].since, m, m.replacement(gvk))
	case i >= 0:
		return fmt.Errorf("%s %s was removed in Kubernetes 1.%d; %s", gv, gvk.Kind, group[i].removed, m.replacement(gvk))
	case kindIsBuiltIn:
		return fmt.Errorf("there is no %s %s in %s; %s", gv, gvk.Kind, m, m.replacement(gvk))
	}
	return errors.New(strictyaml.Unknown(gv.String()+" kind", gvk.Kind, kindsToSuggest(gvk.Kind, group)))
}

// kindsToSuggest returns a group's kinds, or another group's kind that differs only in letter case.
func kindsToSuggest(kind string, group []api) (kinds []string) {
	if same := findAPIs(func(a api) bool { return strings.EqualFold(a.Kind, kind) }); len(same) > 0 {
		group = same
	}
	for _, a := range group {
		kinds = append(kinds, a.Kind)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// replacement says what to write in place of an API that the range lacks.
func (m minors) replacement(gvk schema.GroupVersionKind) string {
	if gvk.Kind == "PodSecurityPolicy" {
		return "leave it out, and label the namespace with pod-security.kubernetes.io/enforce instead"
	}
	others := findAPIs(func(a api) bool { return a.in(m) && a.GroupKind() == gvk.GroupKind() })
	if len(others) == 0 {
		others = findAPIs(func(a api) bool { return a.in(m) && a.Kind == gvk.Kind })
	}
	if len(others) == 0 {
		return "leave it out, or set `kubernetes` to a version that has it"
	}
	best := slices.MaxFunc(others, func(a, b api) int {
		return version.CompareKubeAwareVersionStrings(a.Version, b.Version)
	})
	advice := "use apiVersion: " + best.GroupVersion().String()
	if strings.Contains(best.Version, "alpha") || strings.Contains(best.Version, "beta") {
		advice += ", which the API server's runtime-config flag must turn on"
	}
	return advice
}

// identity is what the API server stores an object under.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

// conflicts names each identity whose copies differ, since only the last one applied would count.
func conflicts(all []Object, namespace string, custom map[schema.GroupKind]bool) (errs []error) {
	first := map[identity]Object{}
	reported := map[identity]bool{}
	for _, o := range all {
		id := identify(o, namespace, custom)
		if first[id] == nil {
			first[id] = o
			continue
		}
		field := conflictingField(first[id], o)
		if field == "" || reported[id] {
			continue
		}
		reported[id] = true
		name := Name(o)
		if id.namespace != "" {
			name += " in namespace " + id.namespace
		}
		errs = append(errs, fmt.Errorf("%s is defined more than once, and the copies differ at %s; "+
			"remove or rename one, or patch them to be equal", name, field))
	}
	return errs
}

func identify(o Object, namespace string, custom map[schema.GroupKind]bool) identity {
	id := identity{kind: o.GroupVersionKind().GroupKind(), name: o.GetName()}
	namespaced, known := Namespaced(o)
	if !known {
		namespaced, known = custom[id.kind]
	}
	if namespaced || !known {
		id.namespace = cmp.Or(o.GetNamespace(), namespace)
	}
	return id
}

// conflictingField returns where two objects with one identity differ, or "" if they do not.
func conflictingField(a, b Object) string {
	a, b = a.DeepCopy(), b.DeepCopy()
	a.SetNamespace("") // It may be written in one and implied in the other.
	b.SetNamespace("")
	if reflect.DeepEqual(a, b) {
		return ""
	}
	// differences looks only at the fields of its first argument.
	forward, backward := differences("", a.Object, b.Object)[0], differences("", b.Object, a.Object)[0]
	if len(backward) > len(forward) {
		return backward
	}
	return cmp.Or(forward, "a field that is null in one")
}
