package spec

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/distro"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Packages are debs or rpms for the hosts of one OS.
type Packages struct {
	// OS is the ID and VERSION_ID of /etc/os-release, as in debian-13. rhel-9 stands for every 9.x.
	OS string `json:"os"`
	// Names are resolved with all that they depend on.
	Names []string `json:"names,omitempty"`
	// Files are paths or URLs. Each goes to the platform that it was built for.
	Files []string `json:"files,omitempty"`
	// Repositories are searched for Names, beside Debian's and Ubuntu's own.
	Repositories []Repository `json:"repositories,omitempty"`
	// Roles are the nodes that install them: by default, all.
	Roles []cluster.Role `json:"roles,omitempty" jsonschema:"enum=etcd,enum=control-plane,enum=worker"`
}

// Repository is an apt or dnf repository with a signed index.
type Repository struct {
	// URL may have dnf's $basearch in it.
	URL string `json:"url"`
	// Key is a local file with the OpenPGP key that signs the index.
	Key string `json:"key"`
	// Suites and Components are apt's. The default component is main, unless a suite is a folder such as "./".
	Suites     []string `json:"suites,omitempty"`
	Components []string `json:"components,omitempty"`
}

var aptWord = regexp.MustCompile(`^[\w./+-]+$`)

func (s *Spec) validatePackages(doc *strictyaml.Document) {
	for i := range s.Packages {
		p := &s.Packages[i]
		field := fmt.Sprintf("packages[%d]", i)
		checkRoles(doc, field, &p.Roles, cluster.Roles()...)
		p.OS = strings.ToLower(strings.TrimSpace(p.OS))
		format, err := distro.FormatOf(p.OS)
		if err != nil {
			doc.Addf(field+".os", "%v", err)
			continue
		}
		if len(p.Names)+len(p.Files) == 0 {
			doc.Addf(field, "needs names or files")
		}
		p.checkNames(doc, field, format)
		p.checkFiles(doc, field, format)
		for j := range p.Repositories {
			p.Repositories[j].validate(doc, fmt.Sprintf("%s.repositories[%d]", field, j), format)
		}
	}
}

func (p *Packages) checkNames(doc *strictyaml.Document, field string, format distro.Format) {
	for i, name := range p.Names {
		if !distro.IsPackageName(name) {
			doc.Addf(fmt.Sprintf("%s.names[%d]", field, i),
				"%q is not a package's name; give one name to an item, and no version", name)
		}
		if format == distro.Deb {
			p.Names[i] = strings.ToLower(name)
		}
	}
	slices.Sort(p.Names)
	p.Names = slices.Compact(p.Names)
}

func (p *Packages) checkFiles(doc *strictyaml.Document, field string, format distro.Format) {
	for i, source := range p.Files {
		item := fmt.Sprintf("%s.files[%d]", field, i)
		if IsURL(source) {
			checkURL(doc, item, source)
			continue
		}
		p.Files[i] = strings.ReplaceAll(source, `\`, "/")
		if !strings.EqualFold(path.Ext(source), "."+string(format)) {
			doc.Addf(item, "%s takes .%s files, and %q is not one", p.OS, format, source)
		}
	}
}

func (r *Repository) validate(doc *strictyaml.Document, field string, format distro.Format) {
	checkURL(doc, field+".url", r.URL)
	r.Key = strings.ReplaceAll(r.Key, `\`, "/")
	if r.URL == "" || r.Key == "" || IsURL(r.Key) {
		doc.Addf(field, "needs a url, and as its key a local file with the OpenPGP key that signs its index")
	}
	words := slices.Concat(r.Suites, r.Components)
	switch {
	case format == distro.RPM && len(words) > 0:
		doc.Addf(field, "suites and components are for apt, and this is a repository for dnf")
	case format == distro.Deb && len(r.Suites) == 0:
		doc.Addf(field+".suites", "missing")
	case format == distro.Deb && len(r.Components) == 0 && !strings.HasSuffix(r.Suites[0], "/"):
		r.Components = []string{"main"}
	}
	for _, word := range words {
		if !aptWord.MatchString(word) {
			doc.Addf(field, "%q is not the name of a suite or a component", word)
		}
	}
}
