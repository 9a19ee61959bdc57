package discover

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/imageref"
)

// place is a field of an object.
type place struct {
	source, path string
	rank         rank
	// depth counts the strings that were parsed as YAML or JSON on the way here.
	depth int
}

func (p place) String() string { return strings.TrimSpace(p.source + " " + p.path) }

func (p place) field(key string) place {
	if strings.ContainsAny(key, "./ ") {
		return p.item(key)
	}
	p.path = strings.TrimPrefix(p.path+"."+key, ".")
	return p
}

func (p place) item(name string) place {
	if quoted := strconv.Quote(name); quoted != `"`+name+`"` {
		name = quoted // A place is printed, so it holds no control character.
	}
	p.path += "[" + name + "]"
	return p
}

// ignored are fields that describe, select or record, and start nothing.
var ignored = []string{
	"labels", "matchLabels", "selector", "nodeSelector", "status", "managedFields", "description", "message", "summary",
	"kubectl.kubernetes.io/last-applied-configuration",
}

func (s *scanner) object(o objects.Object) {
	at := place{source: objects.Name(o)}
	if objects.IsCRD(o) {
		at.rank = inSchema
		s.schema(at, "", o.Object["spec"])
		return
	}
	s.mapping(at, "", o.Object)
}

// schema finds the defaults of a CRD's image fields, which the API server fills in.
func (s *scanner) schema(at place, key string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			s.schema(at, "", item)
		}
	case map[string]any:
		if text, ok := value["default"].(string); ok && namesImage(key) && hasVersion(text) {
			at.path = "default of " + at.field(key).path
			s.consider(at, text, true)
		}
		for key, child := range value {
			s.schema(at, key, child)
		}
	}
}

// walk searches the value of the field key.
func (s *scanner) walk(at place, key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		s.mapping(at, key, value)
	case []any:
		s.list(at, key, value)
	case string:
		s.text(at, key, value)
	}
}

func (s *scanner) mapping(at place, key string, fields map[string]any) {
	if fields["kind"] == "Secret" || isOff(fields) {
		return
	}
	var scalars []setting
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if slices.Contains(ignored, name) {
			continue
		}
		if text, ok := scalar(fields[name]); ok {
			scalars = append(scalars, setting{at.field(name), name, text})
		} else {
			s.walk(at.field(name), name, fields[name])
		}
	}
	s.settings(at, key, scalars)
}

// isOff reports whether a section of a configuration is switched off.
func isOff(fields map[string]any) bool {
	return fields["enabled"] == false || fields["enabled"] == "false"
}

func scalar(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case int64:
		return strconv.FormatInt(value, 10), true
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	}
	return "", false
}

func (s *scanner) list(at place, key string, items []any) {
	var named []setting
	for i, item := range items {
		here := at.item(strconv.Itoa(i))
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		if name != "" {
			here = at.item(name)
		}
		text, isText := item.(string)
		value, hasValue := scalar(fields["value"])
		switch {
		case isText:
			named = append(named, argument(at, key, items, i, text))
		case name != "" && hasValue: // a variable or a parameter
			named = append(named, setting{here, name, value})
		case fields != nil && at.depth == 0:
			s.mapping(here, key, s.withoutPodImage(key, fields))
		default:
			s.walk(here, key, item)
		}
	}
	s.settings(at, "", named)
}

// argument names a list's item by its flag, in the forms --flag=value and
// --flag value, or else by the list.
func argument(at place, key string, items []any, i int, text string) setting {
	if flag, value, ok := strings.Cut(text, "="); ok && !strings.ContainsAny(flag, " \t\n") {
		return setting{at.item(flag), flag, value}
	}
	if i > 0 {
		flag, _ := items[i-1].(string)
		if strings.HasPrefix(flag, "-") && !strings.ContainsAny(flag, "= \n") && !strings.HasPrefix(text, "-") {
			return setting{at.item(flag), flag, text}
		}
	}
	return setting{at.item(strconv.Itoa(i)), key, text}
}

// withoutPodImage takes note of the image of a container or an image volume,
// which is no guess, and returns the other fields.
func (s *scanner) withoutPodImage(list string, fields map[string]any) map[string]any {
	var text string
	switch list {
	case "containers", "initContainers", "ephemeralContainers":
		text, _ = fields["image"].(string)
	case "volumes":
		volume, _ := fields["image"].(map[string]any)
		text, _ = volume["reference"].(string)
	}
	ref, err := imageref.Parse(text)
	if err != nil {
		return fields
	}
	s.pods = append(s.pods, ref)
	rest := maps.Clone(fields)
	delete(rest, "image")
	return rest
}
