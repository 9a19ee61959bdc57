package cluster

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// File is one of the site's own, which travels in the kits of the nodes that need it.
type File struct {
	// Source is relative to the cluster file. Once parsed, Base64 holds its bytes.
	Source string `json:"source,omitempty"`
	Base64 string `json:"base64,omitempty"`
	// Path is where nodes have it.
	Path string `json:"path"`
	// Mode is in octal, 0600 by default.
	Mode string `json:"mode,omitempty"`
	// Roles choose the nodes that have it. With none, all do.
	Roles []Role `json:"roles,omitempty"`
	// ReadBy names programs that read it although their settings do not name its path.
	ReadBy []string `json:"readBy,omitempty"`
}

// maxFiles bounds all files together, so that a kit's cluster file stays within its own limit.
const maxFiles = 2 << 20

// Data returns a parsed file's bytes.
func (f File) Data() []byte {
	data, _ := base64.StdEncoding.DecodeString(f.Base64)
	return data
}

// Permissions returns a parsed file's mode.
func (f File) Permissions() fs.FileMode {
	mode, _ := strconv.ParseUint(f.Mode, 8, 9)
	return fs.FileMode(mode)
}

// FilesOf returns the files that a node has.
func (c *Cluster) FilesOf(n Node) []File {
	return slices.DeleteFunc(slices.Clone(c.Files), func(f File) bool { return !f.isFor(n) })
}

func (f File) isFor(n Node) bool { return len(f.Roles) == 0 || n.Has(f.Roles...) }

func (c *Cluster) validateFiles(doc *strictyaml.Document, dir string) {
	size := 0
	for i := range c.Files {
		f, field := &c.Files[i], fmt.Sprintf("files[%d]", i)
		f.inline(doc, field, dir)
		f.checkPath(doc, field+".path")
		f.checkMode(doc, field+".mode")
		f.checkKeywords(doc, field)
		size += len(f.Data())
		if size > maxFiles {
			doc.Addf(field, "with this one, the files pass the limit of %d MiB in all; "+
				"put large files under `files` in bundle.yaml", maxFiles>>20)
			return
		}
	}
}

func (f *File) inline(doc *strictyaml.Document, field, dir string) {
	switch {
	case f.Source != "" && f.Base64 != "":
		doc.Addf(field, "has both source and base64; keep one")
	case f.Source != "":
		data, err := strictyaml.ReadFile(beside(dir, f.Source))
		if err == nil && len(data) == 0 {
			err = fmt.Errorf("%s is empty", f.Source)
		}
		if err != nil {
			doc.Addf(field+".source", "%v", err)
		}
		f.Source = ""
		f.Base64 = base64.StdEncoding.EncodeToString(data)
	case f.Base64 == "":
		doc.Addf(field+".source", "missing")
	default:
		if _, err := base64.StdEncoding.DecodeString(f.Base64); err != nil {
			doc.Addf(field+".base64", "%v", err)
		}
	}
}

// beside returns the path of a file that the cluster file names, which may have been written on Windows.
func beside(dir, name string) string {
	file := strings.ReplaceAll(name, `\`, "/")
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(dir, file)
}

func (f *File) checkPath(doc *strictyaml.Document, field string) {
	if !path.IsAbs(f.Path) || strings.HasSuffix(f.Path, "/") || !isOneLine(f.Path) {
		doc.Addf(field, "%q is not the absolute path of a file", f.Path)
	}
	f.Path = path.Clean(f.Path)
}

func (f *File) checkMode(doc *strictyaml.Document, field string) {
	f.Mode = cmp.Or(strings.TrimPrefix(f.Mode, "0o"), "0600")
	if f.Permissions()&0o400 == 0 || strings.Trim(f.Mode, "01234567") != "" || len(strings.TrimLeft(f.Mode, "0")) > 3 {
		doc.Addf(field, "%q is not a mode such as 0644, in octal, with which root may read the file", f.Mode)
	}
	f.Mode = fmt.Sprintf("%04o", f.Permissions())
}

func (f *File) checkKeywords(doc *strictyaml.Document, field string) {
	if slices.Contains(f.Roles, "") || slices.Contains(f.ReadBy, "") {
		doc.Addf(field, "has an empty entry in roles or readBy")
	}
	for i := range f.Roles {
		strictyaml.OneOf(doc, fmt.Sprintf("%s.roles[%d]", field, i), "role", &f.Roles[i], Roles()...)
	}
	for i := range f.ReadBy {
		strictyaml.OneOf(doc, fmt.Sprintf("%s.readBy[%d]", field, i), "program", &f.ReadBy[i],
			"etcd", "containerd", "kubelet", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
	}
}

// reservedPaths are patterns for what kubeferry writes itself, and for what no boot keeps.
var reservedPaths = []string{
	"/proc", "/sys", "/dev", "/run", "/var/run", "/var/lib/kubeferry", "/usr/local/lib/kubeferry",
	"/etc/hosts", "/etc/crictl.yaml", "/etc/kubeferry-*", "/etc/*/*kubeferry*", "/etc/firewalld/*/kubeferry*",
	"/etc/kubernetes/pki", "/etc/kubernetes/site", "/etc/kubernetes/manifests/kube-apiserver.yaml",
	"/etc/kubernetes/manifests/kube-controller-manager.yaml", "/etc/kubernetes/manifests/kube-scheduler.yaml",
	"/etc/kubernetes/admin.conf", "/etc/kubernetes/controller-manager.conf", "/etc/kubernetes/scheduler.conf",
	"/etc/kubernetes/kubelet.*", "/etc/kubernetes/resolv.conf", "/etc/kubernetes/balancer.json", "/etc/kubernetes/*.env",
	"/etc/containerd/config.toml", "/etc/containerd/*.env", RegistryDir, "/etc/cni/net.d/10-flannel.conflist",
	"/etc/systemd/system/etcd.service", "/etc/systemd/system/etcd-events.service",
	"/etc/systemd/system/containerd.service", "/etc/systemd/system/kubelet.service",
	"/etc/systemd/system/kubeferry-*", "/etc/systemd/system/*.wants",
	"/usr/local/bin/nodeinstall", "/usr/local/bin/kubeadm", "/usr/local/bin/kubectl", "/usr/local/bin/kubelet",
	"/usr/local/bin/etcd", "/usr/local/bin/etcd[cu]tl", "/usr/local/sbin/etcdctl", "/root/.kube/config",
	"/usr/local/bin/containerd", "/usr/local/bin/containerd-shim-runc-v2",
	"/usr/local/bin/ctr", "/usr/local/bin/crictl", "/usr/local/bin/runc", "/opt/cni/bin",
}

// overlaps reports whether a file would be at a pattern's place, inside it, or where it needs a folder.
func overlaps(file, pattern string) bool {
	for place := file; path.Dir(place) != place; place = path.Dir(place) {
		if matches, _ := path.Match(pattern, place); matches || place == pattern {
			return true
		}
	}
	return strings.HasPrefix(pattern, file+"/")
}

// validateFilePlaces refuses a file that something else would write too.
func (c *Cluster) validateFilePlaces(doc *strictyaml.Document) {
	reserved := append(slices.Clip(reservedPaths), c.Etcd.DataDir, c.Containerd.DataDir)
	for i, f := range c.Files {
		field := fmt.Sprintf("files[%d].path", i)
		if slices.ContainsFunc(reserved, func(pattern string) bool { return overlaps(f.Path, pattern) }) {
			doc.Addf(field, "kubeferry or the system manages %s; choose another path, such as /etc/site/%s",
				f.Path, path.Base(f.Path))
		}
		for _, earlier := range c.Files[:i] {
			hasBoth := func(n Node) bool { return f.isFor(n) && earlier.isFor(n) }
			if at := slices.IndexFunc(c.Nodes, hasBoth); at >= 0 && overlaps(f.Path, earlier.Path) {
				doc.Addf(field, "%s would also have an earlier file at %s", c.Nodes[at].Name, earlier.Path)
			}
		}
	}
}
