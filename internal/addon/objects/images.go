package objects

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kubeferry/kubeferry/internal/imageref"
)

// use is a container or an image volume.
type use struct {
	what                string
	fields              map[string]any
	imageKey, policyKey string
}

func (u use) image() string {
	text, _ := u.fields[u.imageKey].(string)
	return text
}

// uses finds pod specs by their shape and not by their kind, so that those
// inside custom resources are found too.
func uses(o Object) (found []use) {
	var walk func(key string, value any)
	walk = func(key string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				walk(key, value[key])
			}
		case []any:
			for _, item := range value {
				fields, _ := item.(map[string]any)
				volume, isImage := fields["image"].(map[string]any)
				switch {
				case fields != nil && (key == "containers" || key == "initContainers" || key == "ephemeralContainers"):
					found = append(found, use{fmt.Sprintf("container %v", fields["name"]), fields, "image", "imagePullPolicy"})
				case key == "volumes" && isImage:
					found = append(found, use{fmt.Sprintf("volume %v", fields["name"]), volume, "reference", "pullPolicy"})
				default:
					walk("", item)
				}
			}
		}
	}
	if !IsCRD(o) {
		walk("", o.Object)
	}
	return found
}

// Offline returns the images that the objects run, except those that skip
// accepts, and changes their pull policy in place so that no pod asks a
// registry for an image that its node has.
func Offline(all []Object, skip func(imageref.Ref) bool) (images []imageref.Ref, warnings []string, _ error) {
	var errs []error
	for _, o := range all {
		for _, u := range uses(o) {
			ref, err := imageref.Parse(u.image())
			if err != nil {
				// In a custom resource this may be a pattern, or left to an operator.
				if builtIn(o) {
					errs = append(errs, fmt.Errorf("%s, %s: %w", Name(o), u.what, err))
				}
				continue
			}
			if skip(ref) {
				continue
			}
			images = append(images, ref)
			policy, _ := u.fields[u.policyKey].(string)
			defaultsToAlways := policy == "" && ref.Tag == "latest"
			if policy == "Always" || defaultsToAlways && builtIn(o) {
				u.fields[u.policyKey] = "IfNotPresent"
			} else if defaultsToAlways { // Its schema may have no such field.
				warnings = append(warnings, fmt.Sprintf("%s, %s: the tag latest is pulled at every start, which fails offline; patch in a pull policy or another tag", Name(o), u.what))
			}
		}
	}
	return images, warnings, errors.Join(errs...)
}
