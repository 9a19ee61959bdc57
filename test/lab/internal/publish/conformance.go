package publish

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
)

// Toolbox is the layer that the stand-ins for the conformance tests' images share,
// from parts.ToolboxRoot and parts.BusyboxRoot. Where both have a command, it is Debian's.
func Toolbox(debianRoot, busyboxRoot string) ([]Entry, error) {
	entries, err := readRoot(debianRoot)
	if err != nil {
		return nil, err
	}
	entries = append(entries,
		Entry{Name: "bin/nc", Link: "nc.openbsd"},
		Entry{Name: "etc/passwd", Text: "root:x:0:0::/root:/bin/sh\nuser-defined-in-image:x:1000:1000::/:/bin/sh\n"},
		Entry{Name: "etc/group", Text: "root:x:0:\ngroup-defined-in-image:x:50000:user-defined-in-image\n"},
		Entry{Name: "root/"},
		Entry{Name: "tmp/", Mode: 0o1777},
	)
	applets, err := readRoot(busyboxRoot)
	if err != nil {
		return nil, err
	}
	for _, applet := range applets {
		if !slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == applet.Name }) {
			entries = append(entries, applet)
		}
	}
	return entries, nil
}

// ConformancePrograms are the folders that ConformanceImages takes its programs from.
type ConformancePrograms struct {
	Tests      string // from parts.Conformance
	Kubernetes string // from parts.Kubernetes
	Etcd       string // from parts.Etcd
}

// ConformanceImages describes the image that runs the conformance tests of Kubernetes 1.34,
// and stand-ins for the images that those tests run.
func ConformanceImages(toolbox []Entry, from ConformancePrograms, version string) []Image {
	agnhost := []Entry{
		{Name: "agnhost", Source: filepath.Join(from.Tests, "agnhost")},
		{Name: "agnhost-2", Link: "agnhost"},
		{Name: "localhost.crt", Source: filepath.Join(from.Tests, "porter/localhost.crt")},
		{Name: "localhost.key", Source: filepath.Join(from.Tests, "porter/localhost.key")},
		{Name: "uploads/"},
	}
	nonewprivs := Entry{Name: "usr/local/bin/nnp", Source: filepath.Join(from.Tests, "nonewprivs"), Mode: 0o4755}
	etcd := Entry{Name: "usr/local/bin/etcd", Source: filepath.Join(from.Etcd, "server")}
	runner := slices.Concat(
		programs("usr/local/bin/", from.Tests, "ginkgo", "e2e.test"),
		[]Entry{{Name: "usr/local/bin/kubectl", Source: filepath.Join(from.Kubernetes, "kubectl")}},
	)

	images := []Image{
		{Repository: "agnhost", Tags: []string{"2.56"}, Entrypoint: "/agnhost", Cmd: []string{"pause"},
			Layers: [][]Entry{toolbox, agnhost}},
		{Repository: "busybox", Tags: []string{"1.37.0-1"}, Cmd: []string{"sh"}, Layers: [][]Entry{toolbox}},
		{Repository: "jessie-dnsutils", Tags: []string{"1.7"}, Entrypoint: "/agnhost", Cmd: []string{"pause"},
			Layers: [][]Entry{toolbox, agnhost}},
		{Repository: "nonewprivs", Tags: []string{"1.3"}, Cmd: []string{"/" + nonewprivs.Name},
			Layers: [][]Entry{toolbox, {nonewprivs}}},
		{Repository: "sample-apiserver", Tags: []string{"1.29.2"}, Entrypoint: "/sample-apiserver",
			Layers: [][]Entry{toolbox, programs("", from.Tests, "sample-apiserver")}},
		webServer(toolbox, "httpd", "2.4.38-4"),
		webServer(toolbox, "httpd", "2.4.39-4"),
		webServer(toolbox, "nginx", "1.14-4"),
		webServer(toolbox, "nginx", "1.15-4"),
	}
	for _, animal := range []string{"kitten", "nautilus"} {
		data := Entry{Name: "data.json", Text: fmt.Sprintf(`{"image": "%s.jpg"}`, animal)}
		images = append(images, Image{
			Repository: animal, Tags: []string{"1.7"}, Entrypoint: "/agnhost", Cmd: []string{"test-webserver"},
			Layers: [][]Entry{toolbox, agnhost, {data}},
		})
	}
	for i := range images {
		images[i].Repository = path.Join("registry.k8s.io/e2e-test-images", images[i].Repository)
	}
	return append(images,
		Image{Repository: "registry.k8s.io/etcd", Tags: []string{"3.6.4-0"}, Cmd: []string{"/" + etcd.Name},
			Layers: [][]Entry{{etcd}}},
		Image{Repository: "registry.k8s.io/conformance", Tags: []string{version}, Cmd: []string{"ginkgo"},
			Layers: [][]Entry{toolbox, runner}},
	)
}

// webServer stands in for Apache or nginx. Its version is in a file, so that each tag is another image.
func webServer(toolbox []Entry, name, tag string) Image {
	const pages = "usr/local/apache2/htdocs"
	return Image{
		Repository: name, Tags: []string{tag},
		// As a container's first process, busybox's httpd would ignore SIGTERM.
		Cmd: []string{"sh", "-c", "trap exit TERM; httpd -f -h /" + pages + " & wait"},
		Layers: [][]Entry{toolbox, {
			{Name: pages + "/index.html", Text: "<html><body><h1>It works!</h1></body></html>\n"},
			{Name: "version", Text: name + " " + tag + "\n"},
		}},
	}
}
