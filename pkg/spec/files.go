package spec

import (
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func (s *Spec) validateFiles(doc *strictyaml.Document, core map[string]catalog.Component) {
	names := map[string]bool{}
	for i := range s.Files {
		f, field := &s.Files[i], fmt.Sprintf("files[%d]", i)
		checkName(doc, field+".name", f.Name)
		_, isCore := core[f.Name]
		if isCore || f.Name == catalog.Installer || f.Name == catalog.HelmFile && s.NeedsHelm() {
			doc.Addf(field+".name", "%s is a core component; change its source under components, or pick another name", f.Name)
		} else if names[f.Name] {
			doc.Addf(field+".name", "%q is the name of an earlier file too", f.Name)
		}
		names[f.Name] = true
		if f.URL == "" && f.Path == "" {
			doc.Addf(field, "needs a url or a path")
		}
		f.validate(doc, field, len(s.Platforms))
		f.checkDestination(doc, field)
		checkRoles(doc, field, &f.Roles, cluster.Roles()...)
		f.checkProvides(doc, field+".provides", core)
	}
}

func (s *Source) validate(doc *strictyaml.Document, field string, platforms int) {
	if s.URL != "" && s.Path != "" {
		doc.Addf(field, "has both url and path; keep one")
	}
	if s.SHA256 != "" && s.ChecksumURL != "" {
		doc.Addf(field, "has both sha256 and checksumURL; keep one")
	}
	checkURL(doc, field+".url", s.URL)
	checkURL(doc, field+".checksumURL", s.ChecksumURL)
	s.Path = strings.ReplaceAll(s.Path, `\`, "/")
	if s.SHA256 == "" {
		return
	}
	s.SHA256 = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s.SHA256)), "sha256:")
	if !blob.Valid(blob.FromHex(s.SHA256)) {
		doc.Addf(field+".sha256", "expected 64 hexadecimal digits")
	}
	if platforms > 1 && strings.Contains(s.URL+s.Path, "{arch}") {
		doc.Addf(field+".sha256", "one sum cannot match a file for each platform; use checksumURL, or leave both out")
	}
}

func checkURL(doc *strictyaml.Document, field, text string) {
	if text == "" {
		return
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		doc.Addf(field, "expected an https:// or http:// URL")
	} else if u.User != nil {
		doc.Addf(field, "has a user name or password, which the lock and the bundle would publish; pass those in --mirror")
	}
}

func (f *File) checkDestination(doc *strictyaml.Document, field string) {
	if mode, err := strconv.ParseUint(f.Mode, 8, 32); f.Mode != "" && (err != nil || mode > 0o777 || mode == 0) {
		doc.Addf(field+".mode", "%q is not an octal mode such as 0644", f.Mode)
	}
	if len(f.Extract) == 0 {
		if f.Install == "" {
			f.Install = "/usr/local/bin/" + f.Name
		}
		checkPath(doc, field+".install", f.Install)
		return
	}
	if f.Install != "" {
		doc.Addf(field, "has both install and extract; keep one")
	}
	for _, pattern := range slices.Sorted(maps.Keys(f.Extract)) {
		if _, err := path.Match(pattern, ""); err != nil {
			doc.Addf(field+".extract."+pattern, "%v", err)
		}
		checkPath(doc, field+".extract."+pattern, strings.TrimSuffix(f.Extract[pattern], "/"))
	}
}

func checkPath(doc *strictyaml.Document, field, p string) {
	if !path.IsAbs(p) || p != path.Clean(p) || p == "/" || strings.ContainsFunc(p, unicode.IsControl) {
		doc.Addf(field, "%q is not a plain absolute path such as /usr/local/bin/tool", p)
	}
}

func (f *File) checkProvides(doc *strictyaml.Document, field string, core map[string]catalog.Component) {
	if len(f.Provides) > 0 && len(f.Extract) > 1 {
		doc.Addf(field, "needs a single binary, but extract names %d", len(f.Extract))
	}
	for _, name := range f.Provides {
		checkName(doc, field, name)
		c := core[name]
		if len(c.Extract) > 1 {
			doc.Addf(field, "%s is several programs, so one binary cannot provide it", name)
		}
		for _, role := range c.Roles {
			if c.Image == "" && !slices.Contains(f.Roles, cluster.Role(role)) {
				doc.Addf(field, "nodes with the role %s need %s, but roles leaves them out", role, name)
			}
		}
	}
}
