package catalog

import (
	"fmt"
	"slices"
)

// The names of the extras.
const (
	NetworkPolicies = "network-policies"
	MetricsServer   = "metrics-server"
	LocalVolumes    = "local-volumes"
)

// Extra is an optional part of a cluster, which a spec asks for by name.
type Extra struct {
	Name   string      `json:"name"`
	Images []Component `json:"images"`
}

// Extras lists the names of all extras, in the order in which specs and bundles keep them.
func Extras() (names []string) {
	for _, extra := range load().Extras {
		names = append(names, extra.Name)
	}
	return names
}

// ExtraImages returns the components of some extras.
func ExtraImages(names ...string) (images []Component, _ error) {
	for _, name := range names {
		i := slices.Index(Extras(), name)
		if i < 0 {
			return nil, fmt.Errorf("the extra %q needs a newer kubeferry", name)
		}
		images = append(images, load().Extras[i].Images...)
	}
	return images, nil
}

// ExtraOf returns the name of the extra that a component belongs to, or "".
func ExtraOf(component string) string {
	for _, extra := range load().Extras {
		if slices.ContainsFunc(extra.Images, func(c Component) bool { return c.Name == component }) {
			return extra.Name
		}
	}
	return ""
}
