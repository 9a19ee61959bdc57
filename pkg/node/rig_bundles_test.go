package node

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
)

// The bundles that tests install. They are real archives of made-up programs.
const (
	baseBundle  = "base"
	patchBundle = "patch"
	minorBundle = "minor"
	// oldFlag is one that the API server of some later bundles does not take.
	oldFlag = "old-flag"
)

// release describes a Kubernetes bundle. A name such as patch-etcd-crashes is that of a faulty form of patch.
type release struct {
	kubernetes, etcd string
	// fault is laid over the program of its name.
	fault fake.Program
}

var releases = map[string]release{
	baseBundle:              {"v1.36.4", "v3.6.14", fake.Program{}},
	patchBundle:             {"v1.36.5", "v3.6.15", fake.Program{}},
	"patch-again":           {"v1.36.5", "v3.6.15", fake.Program{}},
	"patch-etcd-crashes":    {"v1.36.5", "v3.6.15", fake.Program{Name: "etcd", Broken: true}},
	"patch-api-crashes":     {"v1.36.5", "v3.6.15", fake.Program{Name: config.APIServer, Broken: true}},
	"patch-kubelet-crashes": {"v1.36.5", "v3.6.15", fake.Program{Name: "kubelet", Broken: true}},
	minorBundle:             {"v1.37.0", "v3.7.1", fake.Program{Name: config.APIServer, Dropped: oldFlag}},
	"minor-etcd-crashes":    {"v1.37.0", "v3.7.1", fake.Program{Name: "etcd", Broken: true}},
	"minor-api-crashes":     {"v1.37.0", "v3.7.1", fake.Program{Name: config.APIServer, Broken: true}},
	"minor-kubelet-crashes": {"v1.37.0", "v3.7.1", fake.Program{Name: "kubelet", Broken: true}},
	"minor-flag-crashes":    {"v1.37.0", "v3.7.1", fake.Program{Name: config.APIServer, Fatal: oldFlag}},
}

// application describes a bundle with one image and one Deployment.
type application struct{ objectName, image string }

const applicationImage = "registry.example.com/shop:1"

var applications = map[string]application{
	"shop":             {"shop", applicationImage},
	"shop-refused":     {"Not_A_Name", applicationImage},
	"shop-never-ready": {"shop", "registry.example.com/absent:1"},
}

// corrected returns the name of a faulty bundle's sound form.
func corrected(bundle string) string {
	name, _, _ := strings.Cut(bundle, "-")
	return name
}

// scratch holds the bundles, and site folders while they are written.
var scratch string

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // The commands leave much garbage and keep little.
	scratch = must(os.MkdirTemp("", "kubeferry-node-test-"))
	defer os.RemoveAll(scratch)
	for name, r := range releases {
		b := blobs{}
		b.write(b.release(name, r))
	}
	for name, a := range applications {
		b := blobs{}
		b.write(b.application(name, a))
	}
	for file, addons := range stores {
		b := blobs{}
		b.writeAs(file, b.store(addons))
	}
	b := blobs{}
	b.write(b.storage())
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func bundlePath(name string) string {
	if name == "" {
		return ""
	}
	return filepath.Join(scratch, name+".tar")
}

type blobs map[archive.Blob][]byte

func (b blobs) add(data []byte) archive.Blob {
	blob := archive.Blob{Digest: digest.FromBytes(data), Size: int64(len(data))}
	b[blob] = data
	return blob
}

func (b blobs) write(contents archive.Contents) { b.writeAs(contents.Name, contents) }

func (b blobs) writeAs(file string, contents archive.Contents) {
	contents.Kubeferry = version.Number
	contents.Platforms = []string{bundles.Platform}
	open := func(_ context.Context, blob archive.Blob) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(b[blob])), nil
	}
	bundle := must(archive.New(contents, []byte("a lock"), open))
	must(bundle.Write(context.Background(), bundlePath(file), archive.WriteOptions{}))
}

func (r release) program(name, version string) fake.Program {
	p := fake.Program{Name: name}
	if name == r.fault.Name {
		p = r.fault
	}
	p.Version = version
	return p
}

func (b blobs) release(name string, r release) archive.Contents {
	c := archive.Contents{Name: name, Kubernetes: r.kubernetes}
	// The installer's version names the bundle, so that a test can tell which one a machine has.
	c.Files = append(c.Files, b.file(cluster.Roles(), fake.Program{Name: catalog.Installer, Version: name}))
	for _, part := range must(catalog.Release(r.kubernetes)) {
		var roles []cluster.Role
		for _, role := range part.Roles {
			roles = append(roles, cluster.Role(role))
		}
		program := r.program(part.Name, part.Version)
		switch {
		case part.Image != "":
			image := b.image(part.Expand(part.Image), roles, program)
			image.Component = part.Name
			if part.Name == "flannel-cni-plugin" {
				var layer bytes.Buffer
				must(0, filetar.Files{"flannel": program.Bytes()}.Pack(&layer))
				image.Variants[0].Layers = []archive.Blob{b.add(layer.Bytes())}
			}
			c.Images = append(c.Images, image)
		case part.Name == "etcd":
			c.Files = append(c.Files, b.file(roles, r.program("etcd", r.etcd), r.program("etcdutl", r.etcd)))
		default:
			c.Files = append(c.Files, b.file(roles, program))
		}
	}
	return c
}

func (b blobs) file(roles []cluster.Role, programs ...fake.Program) archive.File {
	first := programs[0]
	f := archive.File{Name: first.Name, Version: first.Version, Core: true, Platform: bundles.Platform, Roles: roles}
	f.SHA256 = digest.FromBytes(first.Bytes()).Encoded()
	for _, p := range programs {
		content := b.add(p.Bytes())
		entry := archive.Entry{Path: config.Bin + p.Name, Mode: 0o755, Content: content, Stored: content}
		f.Entries = append(f.Entries, entry)
	}
	return f
}

func (b blobs) image(name string, roles []cluster.Role, program fake.Program) archive.Image {
	repository, tag, _ := strings.Cut(name, ":")
	root := b.add(append([]byte("manifest of "), program.Bytes()...))
	variant := archive.Variant{Platform: bundles.Platform, Manifests: []archive.Blob{root}, Config: b.add(program.Bytes())}
	return archive.Image{
		Repository: repository,
		Tag:        tag,
		Roles:      roles,
		Root:       root,
		MediaType:  "application/vnd.oci.image.manifest.v1+json",
		Variants:   []archive.Variant{variant},
	}
}

const deployment = `[{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": %q},
	"spec": {"template": {"spec": {"containers": [{"name": "shop", "image": %q}]}}}}]`

func (b blobs) application(name string, a application) archive.Contents {
	roles := []cluster.Role{cluster.ControlPlane, cluster.Worker}
	objects := b.add(fmt.Appendf(nil, deployment, a.objectName, a.image))
	return archive.Contents{
		Name:   name,
		Images: []archive.Image{b.image(applicationImage, roles, fake.Program{Name: "shop"})},
		Addons: []archive.Addon{{Name: "shop", Namespace: "default", Objects: objects}},
	}
}
