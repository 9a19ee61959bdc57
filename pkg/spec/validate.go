package spec

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/imageref"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$`)

func checkName(doc *strictyaml.Document, field, name string) {
	if name == "" {
		doc.Addf(field, "missing")
	} else if !namePattern.MatchString(name) {
		doc.Addf(field, "%q is not a valid name; use letters, digits, '-', '_' and '.', at most 63", name)
	}
}

func (s *Spec) validate(doc *strictyaml.Document) {
	checkName(doc, "name", s.Name)
	if len(s.Platforms) == 0 {
		s.Platforms = []string{"linux/amd64"}
	}
	for i := range s.Platforms {
		field := fmt.Sprintf("platforms[%d]", i)
		strictyaml.OneOf(doc, field, "platform", &s.Platforms[i], "linux/amd64", "linux/arm64")
		if slices.Contains(s.Platforms[:i], s.Platforms[i]) {
			doc.Addf(field, "%s is given twice", s.Platforms[i])
		}
	}
	s.validateExtras(doc)
	core := s.validateRelease(doc)
	for i := range s.Images {
		image, field := &s.Images[i], fmt.Sprintf("images[%d]", i)
		checkImage(doc, field, &image.Ref)
		checkRoles(doc, field, &image.Roles, cluster.ControlPlane, cluster.Worker)
	}
	s.validateFiles(doc, core)
	s.validatePackages(doc)
	s.validateAddons(doc)
	if s.Kubernetes == "" && len(s.Images)+len(s.Files)+len(s.Packages)+len(s.Addons) == 0 {
		doc.Addf("kubernetes", "the bundle would be empty; give a Kubernetes version, images, files, packages or addons")
	}
}

// checkImage spells a reference out in full.
func checkImage(doc *strictyaml.Document, field string, text *string) {
	if ref, err := imageref.Parse(*text); err != nil {
		doc.Addf(field, "%v", err)
	} else {
		*text = ref.String()
	}
}

// checkRoles puts roles in a fixed order. None means all that are allowed.
func checkRoles(doc *strictyaml.Document, parent string, roles *[]cluster.Role, allowed ...cluster.Role) {
	for i := range *roles {
		strictyaml.OneOf(doc, fmt.Sprintf("%s.roles[%d]", parent, i), "role", &(*roles)[i], allowed...)
	}
	*roles = slices.DeleteFunc(allowed, func(r cluster.Role) bool { return len(*roles) > 0 && !slices.Contains(*roles, r) })
}

// validateExtras leaves only those that the catalog has, in its order.
func (s *Spec) validateExtras(doc *strictyaml.Document) {
	for i := range s.Extras {
		field := fmt.Sprintf("extras[%d]", i)
		strictyaml.OneOf(doc, field, "extra", &s.Extras[i], catalog.Extras()...)
		if slices.Contains(s.Extras[:i], s.Extras[i]) {
			doc.Addf(field, "%s is given twice", s.Extras[i])
		}
	}
	if len(s.Extras) == 0 {
		return
	}
	if s.Kubernetes == "" {
		doc.Addf("extras", "needs a Kubernetes version")
	}
	s.Extras = slices.DeleteFunc(catalog.Extras(), func(name string) bool { return !slices.Contains(s.Extras, name) })
}

func (s *Spec) validateRelease(doc *strictyaml.Document) map[string]catalog.Component {
	names := slices.Sorted(maps.Keys(s.Components))
	if helm := catalog.Helm(); slices.Contains(names, helm.Name) {
		names = slices.DeleteFunc(names, func(name string) bool { return name == helm.Name })
		s.validateHelm(doc, helm)
	}
	if s.Kubernetes == "" {
		if len(names) > 0 {
			doc.Addf("components", "needs a Kubernetes version")
		}
		return nil
	}
	s.Kubernetes = catalog.Normalize(s.Kubernetes)
	release, err := catalog.Release(s.Kubernetes, s.Extras...)
	if err != nil {
		doc.Addf("kubernetes", "%v", err)
		return nil
	}
	core := map[string]catalog.Component{}
	for _, c := range release {
		core[c.Name] = c
	}
	for _, name := range names {
		override, field := s.Components[name], "components."+name
		if c, ok := core[name]; ok {
			override.validate(doc, field, c, len(s.Platforms))
			s.Components[name] = override
		} else if extra := catalog.ExtraOf(name); extra != "" {
			doc.Addf(field, "it is part of the extra %s; add that to extras", extra)
		} else {
			doc.Addf(field, "%s", strictyaml.Unknown("component", name, slices.Sorted(maps.Keys(core))))
		}
	}
	return core
}

func (s *Spec) validateHelm(doc *strictyaml.Document, helm catalog.Component) {
	override, field := s.Components[helm.Name], "components."+helm.Name
	if !s.NeedsHelm() {
		doc.Addf(field, "no add-on uses helm")
	}
	override.validate(doc, field, helm, len(s.Platforms))
	s.Components[helm.Name] = override
}

func (o *Component) validate(doc *strictyaml.Document, field string, c catalog.Component, platforms int) {
	if o.Version != "" {
		o.Version = catalog.Normalize(o.Version)
		c.Version = o.Version
		if !semver.IsValid(o.Version) || c.Image == "" && !catalog.Exact(o.Version) {
			doc.Addf(field+".version", "%q is not an exact version such as v1.2.3", o.Version)
		} else if semver.Compare(o.Version, c.Minimum) < 0 {
			doc.Addf(field+".version", "%s %s is too old; the oldest that works is %s", c.Name, o.Version, c.Minimum)
		}
	}
	switch {
	case c.Image != "" && o.Source != Source{}:
		doc.Addf(field, "%s is an image, so it takes only version and image", c.Name)
	case c.Image == "" && o.Image != "":
		doc.Addf(field+".image", "%s is a download, so it takes url or path", c.Name)
	case strings.TrimSpace(o.Image) != "":
		if _, err := imageref.Parse(c.Expand(o.Image)); err != nil {
			doc.Addf(field+".image", "%v", err)
		}
	default:
		o.Source.validate(doc, field, platforms)
	}
}
