package publish

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/catalog"
)

// ExtraImage describes one of the extras' images, from parts.Extra. Its program is where upstream's is.
func ExtraImage(base Base, dir string, c catalog.Component) Image {
	repository, tag, _ := strings.Cut(c.Expand(c.Image), ":")
	image := Image{Repository: repository, Tags: []string{tag}}
	program := c.Name
	switch c.Name {
	case "kube-network-policies":
		image.Entrypoint = "/bin/netpol"
		program = "standard"
	case "metrics-server":
		image.Entrypoint = "/metrics-server"
		image.User = "65534"
	case "local-path-provisioner":
		image.Entrypoint = "/usr/bin/local-path-provisioner"
	default:
		image.Entrypoint = "/bin/sh"
		image.Layers = [][]Entry{base.Libc, base.Shell, applets(base, "chmod", "mkdir", "rm", "sync")}
		return image
	}
	image.Layers = [][]Entry{{{Name: image.Entrypoint[1:], Source: filepath.Join(dir, program)}}}
	return image
}

// applets links further commands to busybox.
func applets(base Base, names ...string) (links []Entry) {
	busybox := base.Shell[slices.IndexFunc(base.Shell, func(e Entry) bool { return path.Base(e.Name) == "busybox" })]
	for _, name := range names {
		links = append(links, Entry{Name: path.Join(path.Dir(busybox.Name), name), Link: "busybox"})
	}
	return links
}
