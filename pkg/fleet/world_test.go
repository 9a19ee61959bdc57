package fleet

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/site"
)

const clusterFile = `apiVersion: kubeferry/v1
kind: Cluster
name: test
nodes:
  - {name: cp1, address: 192.0.2.1, roles: [etcd, control-plane]}
  - {name: w1, address: 192.0.2.2, roles: [worker]}
`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// world is a desk with a site folder and a bundle, and two nodes.
type world struct {
	*testing.T
	opts    Options
	bundle  string
	cp1, w1 *fakeNode
	shown   *transcript
	runs    sync.WaitGroup
}

func newWorld(t *testing.T) *world {
	root := t.TempDir()
	installStandIns(t, root)
	w := &world{T: t, bundle: writeBundle(t, "first"), shown: &transcript{}}
	w.opts = Options{Site: writeSite(t, clusterFile), ByName: true, Progress: w.shown}
	w.cp1 = newNode(t, filepath.Join(root, "cp1"))
	w.w1 = newNode(t, filepath.Join(root, "w1"))
	original := limits
	t.Cleanup(func() {
		w.cp1.shutDown()
		w.w1.shutDown()
		w.runs.Wait()
		limits = original
	})
	return w
}

func installStandIns(t *testing.T, root string) {
	bin := t.TempDir()
	must(0, os.Symlink(must(os.Executable()), filepath.Join(bin, "ssh")))
	for name, script := range standInTools {
		must(0, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv(nodesVariable, root)
}

func writeSite(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "cluster.yaml")
	must(0, os.WriteFile(file, []byte(text), 0o600))
	dir := filepath.Join(t.TempDir(), "site")
	must(site.Create(t.Context(), must(cluster.Load(file)), site.Options{Dir: dir}))
	return dir
}

// writeBundle makes a bundle that has every core component in name, and the stand-in as its installer.
func writeBundle(t *testing.T, name string) string {
	blobs := map[archive.Blob]string{}
	add := func(data string) archive.Blob {
		b := archive.Blob{Digest: digest.FromString(data), Size: int64(len(data))}
		blobs[b] = data
		return b
	}
	platform := "linux/" + runtime.GOARCH
	file := func(name, data string) archive.File {
		b := add(data)
		entries := []archive.Entry{{Path: "/usr/local/bin/" + name, Mode: 0o755, Content: b, Stored: b}}
		return archive.File{
			Name: name, Platform: platform, Roles: cluster.Roles(), SHA256: b.Digest.Encoded(), Entries: entries,
		}
	}
	c := archive.Contents{Name: name, Kubernetes: catalog.Default(), Platforms: []string{platform}}
	c.Files = []archive.File{file(catalog.Installer, standInInstaller)}
	for _, component := range must(catalog.Release(c.Kubernetes)) {
		if component.Image == "" {
			c.Files = append(c.Files, file(component.Name, component.Name))
			continue
		}
		root := add("manifest of " + component.Name)
		c.Images = append(c.Images, archive.Image{
			Repository: "registry.example.com/" + component.Name, Tag: "1", Component: component.Name,
			Roles: cluster.Roles(), Root: root, MediaType: "application/vnd.oci.image.manifest.v1+json",
			Variants: []archive.Variant{{Platform: platform, Manifests: []archive.Blob{root}, Config: add("config")}},
		})
	}
	b := must(archive.New(c, []byte("a lock"), func(_ context.Context, b archive.Blob) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(blobs[b])), nil
	}))
	path := filepath.Join(t.TempDir(), name+".tar")
	must(b.Write(t.Context(), path, archive.WriteOptions{}))
	return path
}

// desk is one run of fleet.
type desk struct {
	*testing.T
	interrupt context.CancelFunc
	outcomes  chan []Outcome
}

func (w *world) start(command func(context.Context, Options) ([]Outcome, error)) *desk {
	ctx, cancel := context.WithCancel(w.Context())
	d := &desk{T: w.T, interrupt: cancel, outcomes: make(chan []Outcome, 1)}
	opts := w.opts
	w.runs.Go(func() { d.outcomes <- must(command(ctx, opts)) })
	return d
}

func (w *world) deliver(command func(context.Context, string, Options) ([]Outcome, error)) *desk {
	source := w.bundle
	return w.start(func(ctx context.Context, opts Options) ([]Outcome, error) { return command(ctx, source, opts) })
}

// ends waits for the run, and checks each node's error for a text. An empty text stands for success.
func (d *desk) ends(errors ...string) []Outcome {
	d.Helper()
	var outcomes []Outcome
	select {
	case outcomes = <-d.outcomes:
	case <-time.After(time.Minute):
		d.Fatal("fleet did not end")
	}
	if len(outcomes) != len(errors) {
		d.Fatalf("got %+v, want %d outcomes", outcomes, len(errors))
	}
	for i, o := range outcomes {
		if !strings.Contains(o.Error, errors[i]) || (o.Error == "") != (errors[i] == "") {
			d.Errorf("%s: got error %q, want %q", o.Node, o.Error, errors[i])
		}
	}
	return outcomes
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(10 * time.Millisecond); !done(); <-tick {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for", what)
		}
	}
}

func (w *world) awaitShown(text string) {
	w.Helper()
	await(w.T, text, func() bool { return w.shown.count(text) > 0 })
}

// isClean checks that no node has anything left of what was copied.
func (w *world) isClean() {
	w.Helper()
	left := append(w.cp1.copied(), w.w1.copied()...)
	if len(left) > 0 {
		w.Errorf("left on the nodes: %v", left)
	}
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) count(text string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Count(t.text.String(), text)
}

type fakeNode struct {
	*testing.T
	root string
}

func newNode(t *testing.T, root string) *fakeNode {
	n := &fakeNode{T: t, root: root}
	must(0, os.MkdirAll(n.path("var/lib"), 0o755))
	return n
}

func (n *fakeNode) path(name string) string { return filepath.Join(n.root, name) }

func (n *fakeNode) write(name, text string) {
	must(0, os.MkdirAll(filepath.Dir(n.path(name)), 0o755))
	must(0, os.WriteFile(n.path(name), []byte(text), 0o755))
}

func (n *fakeNode) read(name string) string {
	data, _ := os.ReadFile(n.path(name))
	return string(data)
}

func (n *fakeNode) set(flags ...string) {
	for _, flag := range flags {
		n.write(flag, "")
	}
}

func (n *fakeNode) clear(flags ...string) {
	for _, flag := range flags {
		must(0, os.RemoveAll(n.path(flag)))
	}
}

func (n *fakeNode) install() { n.write(paths.installed, standInInstaller) }

func (n *fakeNode) count(event string) int { return strings.Count(n.read(eventFile), event) }

func (n *fakeNode) await(event string) {
	n.Helper()
	await(n.T, event+" in "+n.root, func() bool { return n.count(event) > 0 })
}

func (n *fakeNode) saw(event string, times int) {
	n.Helper()
	if n.count(event) != times {
		n.Errorf("want %q %d times in %s, which has:\n%s", event, times, n.root, n.read(eventFile))
	}
}

func (n *fakeNode) glob(pattern string) []string { return must(filepath.Glob(n.path(pattern))) }

func (n *fakeNode) kits() []string { return n.glob(paths.jobs + "/*/kit/*") }

func (n *fakeNode) copied() []string { return append(n.glob("var/lib/kubeferry-*"), n.kits()...) }

// arguments returns nodeinstall's last command line, with the job's ID as "ID".
func (n *fakeNode) arguments() string {
	id := strings.TrimSpace(n.read(paths.jobs + "/current"))
	return strings.NewReplacer(id, "ID", "\n", " ").Replace(strings.TrimSpace(n.read("arguments")))
}

// shutDown lets any job end, so that no process outlives a test.
func (n *fakeNode) shutDown() {
	n.clear(down, mute, holdCopy, inTask, waiting)
	await(n.T, "the jobs to end", func() bool { return len(n.glob(paths.jobs+"/*/started")) == 0 || n.isIdle() })
}

func (n *fakeNode) isIdle() bool {
	lock := flock.New(n.path(paths.jobs + "/lock"))
	defer lock.Close()
	return must(lock.TryLock())
}
