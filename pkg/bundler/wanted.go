package bundler

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/imageref"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// wanted is a spec with its Kubernetes version spelled out from the catalog.
type wanted struct {
	versions map[string]string
	images   []wantedImage
	files    []wantedFile // one for each platform
	addons   []rendered
}

type wantedImage struct {
	imageref.Ref
	component string
	roles     []cluster.Role
}

type wantedFile struct {
	spec.File // with {arch} filled in
	version   string
	core      bool
	platform  string
	origin    string // the URL or path with {arch} left in, as the lock has it
}

// expand lists what a spec and its rendered add-ons want. Versions that were
// locked for the same Kubernetes win over the catalog's.
func expand(s *spec.Spec, locked map[string]string, addons []rendered) (*wanted, error) {
	w := &wanted{versions: map[string]string{}, addons: addons}
	if s.Kubernetes != "" {
		release, err := catalog.Release(s.Kubernetes, s.Extras...)
		if err != nil {
			return nil, err
		}
		if w.versions["kubernetes"] = s.Kubernetes; locked["kubernetes"] != s.Kubernetes {
			locked = nil
		}
		for _, c := range release {
			c.Version = cmp.Or(s.Components[c.Name].Version, locked[c.Name], c.Version)
			if s.Components[c.Name].Version == "" && c.Version != s.Kubernetes {
				w.versions[c.Name] = c.Version
			}
			if err := w.addComponent(s, c); err != nil {
				return nil, err
			}
		}
	}
	if s.NeedsHelm() {
		w.addHelm(s, locked)
	}
	for _, image := range s.Images {
		if err := w.addImage(image.Ref, "", image.Roles); err != nil {
			return nil, err
		}
	}
	for _, a := range addons {
		for _, image := range a.images {
			if err := w.addImage(image.String(), "", podRoles()); err != nil {
				return nil, fmt.Errorf("add-on %s: %w", a.Name, err)
			}
		}
	}
	for _, f := range s.Files {
		w.addFile(wantedFile{File: f}, s.Platforms)
	}
	return w, nil
}

// podRoles are the roles of the nodes on which an add-on's pod may run.
func podRoles() []cluster.Role { return []cluster.Role{cluster.ControlPlane, cluster.Worker} }

func (w *wanted) addComponent(s *spec.Spec, c catalog.Component) error {
	override := s.Components[c.Name]
	var roles []cluster.Role
	for _, r := range c.Roles {
		roles = append(roles, cluster.Role(r))
	}
	if c.Image != "" {
		return w.addImage(c.Expand(cmp.Or(override.Image, c.Image)), c.Name, roles)
	}
	if slices.ContainsFunc(s.Files, func(f spec.File) bool { return slices.Contains(f.Provides, c.Name) }) {
		return nil
	}
	w.addFile(wantedFile{File: download(c, override.Source, roles), version: c.Version, core: true}, s.Platforms)
	return nil
}

// addHelm adds the program that installs Helm add-ons. It is no core component, since changing it takes no upgrade.
func (w *wanted) addHelm(s *spec.Spec, locked map[string]string) {
	c := catalog.Helm()
	override := s.Components[c.Name]
	c.Version = cmp.Or(override.Version, locked[c.Name], c.Version)
	if override.Version == "" {
		w.versions[c.Name] = c.Version
	}
	f := download(c, override.Source, []cluster.Role{cluster.ControlPlane})
	f.Name = catalog.HelmFile
	w.addFile(wantedFile{File: f, version: c.Version}, s.Platforms)
}

// download describes a component's file, from the source that the spec gives or else from the catalog's.
func download(c catalog.Component, source spec.Source, roles []cluster.Role) spec.File {
	if source.URL == "" && source.Path == "" {
		source.URL = c.URL
		if source.SHA256 == "" {
			source.ChecksumURL = cmp.Or(source.ChecksumURL, c.ChecksumURL)
		}
	}
	f := spec.File{Name: c.Name, Source: source, Install: c.Install, Extract: c.Extract, Roles: roles}
	return substitute(f, c.Expand)
}

// addImage merges an image that is asked for twice.
func (w *wanted) addImage(text, component string, roles []cluster.Role) error {
	ref, err := imageref.Parse(text)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(w.images, func(other wantedImage) bool { return other.Name() == ref.Name() })
	if i < 0 || component != "" {
		w.images = append(w.images, wantedImage{ref, component, roles})
		return nil
	}
	known := &w.images[i]
	if known.Digest != "" && ref.Digest != "" && known.Digest != ref.Digest {
		return fmt.Errorf("image %s is asked for with two digests, %s and %s; a node can hold only one under that name", ref.Name(), known.Digest, ref.Digest)
	}
	known.Digest = cmp.Or(known.Digest, ref.Digest)
	known.roles = slices.DeleteFunc(cluster.Roles(), func(r cluster.Role) bool { return !slices.Contains(roles, r) && !slices.Contains(known.roles, r) })
	return nil
}

func (w *wanted) addFile(f wantedFile, platforms []string) {
	generic := f.File
	f.origin = cmp.Or(f.URL, f.Path)
	for _, f.platform = range platforms {
		f.File = substitute(generic, strings.NewReplacer("{arch}", path.Base(f.platform)).Replace)
		w.files = append(w.files, f)
	}
}

func substitute(f spec.File, replace func(string) string) spec.File {
	f.URL, f.Path, f.ChecksumURL, f.Install = replace(f.URL), replace(f.Path), replace(f.ChecksumURL), replace(f.Install)
	extract := map[string]string{}
	for pattern, dest := range f.Extract {
		extract[replace(pattern)] = replace(dest)
	}
	f.Extract = extract
	return f
}

func (f wantedFile) String() string { return "file " + f.Name + " for " + f.platform }
