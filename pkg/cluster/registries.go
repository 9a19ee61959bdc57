package cluster

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Registry tells containerd how to reach a registry inside the site.
type Registry struct {
	// Host is the registry as image names spell it.
	Host string `json:"host"`
	// Mirrors are URLs that are tried before the host itself. They may have a path.
	Mirrors []string `json:"mirrors,omitempty"`
	// CA is the PEM certificate that signed the host's and the mirrors'.
	CA string `json:"ca,omitempty"`
	// Username logs in to the mirrors, or to the host if there are none.
	Username string `json:"username,omitempty"`
	// PasswordFile holds the password on one line. Once parsed, Password holds it.
	PasswordFile string `json:"passwordFile,omitempty"`
	Password     string `json:"password,omitempty"`
}

// RegistryDir is where nodes keep containerd's settings for each registry.
const RegistryDir = "/etc/containerd/certs.d"

var registryPattern = regexp.MustCompile(`^` + dnsName + `(:[0-9]{1,5})?$`)

// Registry returns the entry for a host as containerd names it, which is docker.io for index.docker.io.
func (c *Cluster) Registry(host string) (Registry, bool) {
	i := slices.IndexFunc(c.Registries, func(r Registry) bool { return r.Host == host })
	switch {
	case i >= 0:
		return c.Registries[i], true
	case host == "docker.io":
		return c.Registry("index.docker.io")
	}
	return Registry{}, false
}

// RegistryDirs returns the folders in which containerd looks for a registry's settings, in order.
func (c Containerd) RegistryDirs() []string {
	section := map[string]any(c.Config)
	for _, key := range []string{"plugins", "io.containerd.cri.v1.images", "registry"} {
		section, _ = section[key].(map[string]any)
	}
	list, _ := section["config_path"].(string)
	mirrors, _ := section["mirrors"].(map[string]any)
	switch {
	case list == "" && len(mirrors) > 0: // containerd's older settings, which exclude folders
		return nil
	case list == "":
		return []string{RegistryDir}
	}
	var dirs []string
	for dir := range strings.SplitSeq(list, ":") {
		dirs = append(dirs, path.Clean(dir))
	}
	return dirs
}

// WithoutLogins returns a copy with no registry's login, and no proxy, whose URL may hold one.
func (c *Cluster) WithoutLogins() *Cluster {
	view := *c
	view.Proxy = Proxy{}
	view.Registries = nil
	for _, r := range c.Registries {
		view.Registries = append(view.Registries, Registry{Host: r.Host, Mirrors: r.Mirrors, CA: r.CA})
	}
	return &view
}

func (c *Cluster) validateRegistries(doc *strictyaml.Document, dir string) {
	hosts := map[string]bool{}
	for i := range c.Registries {
		r, field := &c.Registries[i], fmt.Sprintf("registries[%d]", i)
		r.validate(doc, field, dir)
		r.validateLogin(doc, field, dir)
		if hosts[r.Host] {
			doc.Addf(field+".host", "%s is listed twice", r.Host)
		}
		hosts[r.Host] = true
	}
}

func (r *Registry) validate(doc *strictyaml.Document, field, dir string) {
	r.Host = strings.ToLower(r.Host)
	if !registryPattern.MatchString(r.Host) {
		doc.Addf(field+".host", "%q is not HOST or HOST:PORT", r.Host)
	}
	for i, mirror := range r.Mirrors {
		u, err := url.Parse(mirror)
		if err != nil || !isWebURL(u) || u.User != nil {
			doc.Addf(fmt.Sprintf("%s.mirrors[%d]", field, i), "is not an https:// or http:// URL without a password")
		}
	}
	if r.CA != "" {
		inlinePublic(doc, field+".ca", dir, &r.CA, checkCerts)
	}
}

func isWebURL(u *url.URL) bool { return u.Host != "" && (u.Scheme == "https" || u.Scheme == "http") }

// validateLogin reads the password's file, since a kit travels alone.
func (r *Registry) validateLogin(doc *strictyaml.Document, field, dir string) {
	hasPassword := r.Password != "" || r.PasswordFile != ""
	switch {
	case r.Username == "" && !hasPassword:
	case r.Username == "":
		doc.Addf(field, "has a password, but no username")
	case strings.Contains(r.Username, ":") || !isOneLine(r.Username):
		doc.Addf(field+".username", "must be one line of text without a colon")
	case !hasPassword:
		doc.Addf(field, "has a username, but no passwordFile")
	case r.Password != "" && r.PasswordFile != "":
		doc.Addf(field, "has both password and passwordFile; keep one")
	case r.PasswordFile != "":
		password, err := readPassword(dir, r.PasswordFile)
		if err != nil {
			doc.Addf(field+".passwordFile", "%v", err)
		}
		r.Password = password
		r.PasswordFile = ""
	case !isOneLine(r.Password):
		doc.Addf(field+".password", "must be one line of text")
	}
}

// maxPassword leaves room for a token or a service account's key, and fits in a server's limit on headers.
const maxPassword = 16 << 10

func readPassword(dir, name string) (string, error) {
	file := beside(dir, name)
	data, err := strictyaml.ReadFile(file)
	if err != nil {
		return "", err
	}
	password := strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
	switch {
	case password == "":
		return "", errors.New(file + " is empty")
	case !isOneLine(password) || len(password) > maxPassword:
		return "", errors.New(file + " must hold only the password, on one line of at most 16 KiB, in UTF-8")
	}
	return password, nil
}

func isOneLine(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func (c *Cluster) validateLoginsAreRead(doc *strictyaml.Document) {
	ignores := func(patch Patch) bool { return !slices.Contains(Containerd{Config: patch}.RegistryDirs(), RegistryDir) }
	onANode := slices.ContainsFunc(c.Nodes, func(n Node) bool { return ignores(n.Containerd.Config) })
	if !ignores(c.Containerd.Config) && !onANode {
		return
	}
	for i, r := range c.Registries {
		if r.Username != "" {
			doc.Addf(fmt.Sprintf("registries[%d].username", i), "containerd would not use this login, as "+
				"containerd.config sets registry.mirrors, or a registry.config_path without %s", RegistryDir)
		}
	}
}
