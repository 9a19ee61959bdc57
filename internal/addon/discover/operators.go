package discover

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/imageref"
)

const findThem = "list them under images; in kubeferry's source folder, `make rehearse` prints those that fail to pull"

// operators adds the images whose names are compiled into the operators that the pods run.
func (s *scanner) operators(all []objects.Object, charts []Chart) {
	known := knownOperators()
	for _, ref := range s.pods {
		// Only the end of the name is compared, so that a copy in another registry is recognised.
		i := slices.IndexFunc(known, func(op operator) bool { return strings.HasSuffix(ref.Repository, "/"+op.Image) })
		if i >= 0 {
			s.operands(known[i], known[i].version(ref, charts), all)
		} else if slices.Contains(words(path.Base(ref.Repository)), "operator") && slices.ContainsFunc(all, startsPods) {
			s.warnf("", "%s is an operator that kubeferry does not know; "+
				"if it starts images that its objects do not name, %s", ref.Repository, findThem)
		}
	}
	var unfinished []place
	for _, op := range known { // An operator's resources may be in an add-on of their own.
		for _, g := range op.Gaps {
			for _, o := range ofKind(all, g.Kind) {
				unfinished = append(unfinished, s.gap(op, g, o)...)
			}
		}
	}
	s.candidates = slices.DeleteFunc(s.candidates, func(c candidate) bool { return slices.Contains(unfinished, c.at) })
}

// version returns the tag of the operator's image or, if a digest alone names it, its chart's appVersion.
func (op operator) version(ref imageref.Ref, charts []Chart) string {
	i := slices.IndexFunc(charts, func(c Chart) bool { return c.Name == op.Chart })
	if ref.Tag == "" && i >= 0 {
		return cmp.Or(charts[i].AppVersion, ref.Version())
	}
	return cmp.Or(ref.Tag, ref.Version())
}

func (s *scanner) operands(op operator, version string, all []objects.Object) {
	tags := op.tags(version)
	at := place{source: "the built-in image list of " + op.Name + " " + version, rank: inTable}
	var missing []string
	for _, image := range op.Starts {
		users := ofKind(all, image.Kind)
		usesDefault := func(o objects.Object) bool { return !isSet(o, image.Unless) }
		switch {
		case len(users) > 0 && !slices.ContainsFunc(users, usesDefault):
		case tags == nil:
			missing = append(missing, image.Repository)
		default:
			s.consider(at, image.Repository+":"+tags[image.Tag], true)
		}
	}
	if len(missing) > 0 {
		// No image fills this gap: one that is listed may be left over from another version.
		s.warnf("", "%s %s starts %s, and kubeferry does not know the tags for this version; find them in %s, and %s",
			op.Name, version, strings.Join(missing, ", "), op.Source, findThem)
	}
}

// gap warns of an object's fields. It returns their places, since what they spell is only the start of a name.
func (s *scanner) gap(op operator, g gap, o objects.Object) (unfinished []place) {
	for _, field := range g.Fields {
		if !isSet(o, field) || isSet(o, g.Unless) {
			continue
		}
		at := place{source: objects.Name(o), path: field}
		var spelled string
		if i := slices.IndexFunc(s.candidates, func(c candidate) bool { return c.at == at }); i >= 0 {
			if s.candidates[i].ref.Digest != "" { // Nothing can be added to a digest.
				continue
			}
			spelled = s.candidates[i].ref.String()
		}
		unfinished = append(unfinished, at)
		s.warnf(spelled, "%s: %s %s", at, op.Name, strings.ReplaceAll(g.Advice, "IMAGE", cmp.Or(spelled, "IMAGE")))
	}
	return unfinished
}

// ofKind returns the objects of a kind that is written KIND.GROUP.
func ofKind(all []objects.Object, kind string) []objects.Object {
	return slices.DeleteFunc(slices.Clone(all), func(o objects.Object) bool {
		return kind == "" || o.GroupVersionKind().GroupKind().String() != kind
	})
}

// isSet reports whether the field at a dotted path has a value that is in use.
func isSet(o objects.Object, field string) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(field, ".")...)
	if section, ok := value.(map[string]any); ok {
		return !isOff(section)
	}
	return value != nil && value != "" && value != "false"
}

// startsPods reports whether an object is a role that allows creating workloads.
func startsPods(o objects.Object) bool {
	if o.GetKind() != "Role" && o.GetKind() != "ClusterRole" {
		return false
	}
	rules, _ := o.Object["rules"].([]any)
	return slices.ContainsFunc(rules, func(item any) bool {
		rule, _ := item.(map[string]any)
		return hasAny(rule["verbs"], "create", "*") && hasAny(rule["apiGroups"], "", "apps", "batch", "*") &&
			hasAny(rule["resources"], "pods", "deployments", "statefulsets", "daemonsets", "jobs", "*")
	})
}

func hasAny(list any, wanted ...string) bool {
	items, _ := list.([]any)
	return slices.ContainsFunc(items, func(item any) bool {
		text, ok := item.(string)
		return ok && slices.Contains(wanted, text)
	})
}
