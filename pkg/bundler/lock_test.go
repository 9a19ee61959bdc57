package bundler_test

import (
	"bytes"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/bundler"
	"github.com/kubeferry/kubeferry/pkg/lock"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

func (p *project) changes(o bundler.LockOptions) []lock.Change {
	p.Helper()
	o.Options = p.options.Options
	result, err := bundler.Lock(p.Context(), o)
	check(p.T, err)
	return result.Changes
}

func TestPinsMoveOnlyWithUpdate(t *testing.T) {
	p := mixedProject(t)
	old := p.lock().Image(app + ":1")
	moved := p.up.Image(app+":1", "moved")
	p.up.Image(app+":3", "")
	p.write("bundle.yaml", header+"images: ["+app+":1, "+app+":3]")
	wantError(t, p.tryBuild(), "stale", "run `bundle lock`")
	if got := p.lock().Image(app + ":1"); got != old {
		t.Errorf("a plain lock moved the pin to %s", got)
	}
	before := p.read("images.lock")
	want := "changed image " + app + ": 1 " + old.String() + " -> 1 " + moved.String()
	if got := p.changes(bundler.LockOptions{Check: true}); len(got) != 1 || got[0].String() != want || !bytes.Equal(before, p.read("images.lock")) {
		t.Errorf("check gave %v, want %q and no write", got, want)
	}
	if got := p.changes(bundler.LockOptions{Update: true}); len(got) != 1 || got[0].String() != want || p.lock().Image(app+":1") != moved {
		t.Errorf("update gave %v, want %q", got, want)
	}
	if bytes.Contains(p.read("images.lock"), []byte("127.0.0.1")) {
		t.Error("the lock names the mirror")
	}
}

func TestLockedVersionsOutliveTheCatalog(t *testing.T) {
	p := newProject(t, "kubernetes: v1.36.4\ncomponents: {coredns: {version: 1.13.1}}")
	check(t, p.up.Release("v1.36.4"))
	p.up.Image("registry.k8s.io/coredns/coredns:v1.13.1", "")
	p.lock()
	// As if an earlier catalog had chosen it.
	p.write("images.lock", strings.ReplaceAll(string(p.read("images.lock")), "3.10.2", "3.10.1"))
	p.write("bundle.yaml", header+"kubernetes: v1.36.4")
	if l := p.lock(); l.Image("registry.k8s.io/pause:3.10.1") == "" || l.Image("registry.k8s.io/coredns/coredns:v1.14.2") == "" {
		t.Errorf("want the locked pause and the catalog's CoreDNS, got %v", l.Images)
	}
	p.changes(bundler.LockOptions{Update: true})
	if got := p.lock().Versions["pause"]; got != "3.10.2" {
		t.Errorf("after an update, pause is %s", got)
	}
}

func TestOneImageMayBeTwoComponents(t *testing.T) {
	const all = "registry.example.com/hyperkube:v1.36.4"
	p := newProject(t, "kubernetes: v1.36.4\n"+
		"components: {kube-apiserver: {image: '"+all+"'}, kube-proxy: {image: '"+all+"'}}")
	check(t, p.up.Release("v1.36.4"))
	pinned := p.up.Image(all, "")
	p.lock()
	wantEqual(t, pinned, p.lock().Image(all))
}

func TestDefaultLockPinsTheDefaultSpec(t *testing.T) {
	p := newProject(t, "")
	p.options.Spec, p.options.Offline = filepath.Join("..", "..", "bundle.yaml"), true
	if got := p.changes(bundler.LockOptions{Check: true}); len(got) > 0 {
		t.Errorf("the default lock would change: %v", got)
	}
}

// The samples are as a release wrote them. They are never regenerated.
func TestReleasedFormatsStillOpen(t *testing.T) {
	folders, _ := filepath.Glob("../../testdata/formats/bundle-v1")
	if len(folders) == 0 {
		t.Fatal("no samples")
	}
	for _, dir := range folders {
		s, err := spec.Load(filepath.Join(dir, "bundle.yaml"))
		check(t, err)
		l, err := lock.Load(filepath.Join(dir, "images.lock"))
		check(t, err)
		if l.Spec != s.Digest() {
			t.Errorf("%s: the lock has become stale", dir)
		}
		for _, name := range []string{"app.tar", "delta.tar.001"} {
			b, err := archive.Open(t.Context(), filepath.Join(dir, name), archive.Network{})
			check(t, err)
			check(t, b.Verify(t.Context(), nil))
			check(t, bundler.CheckSignature(b, filepath.Join(dir, "release.pub")))
			if c := b.Contents; len(c.Images) == 0 || len(c.Files) == 0 || len(c.Addons) == 0 {
				t.Errorf("%s: %s has lost contents: %+v", dir, name, c)
			}
		}
	}
}

func TestCheckPullsOnlyWhatMoved(t *testing.T) {
	p := newProject(t, "")
	p.up.Image(app+":1", "")
	p.up.Image(app+":2", "")
	p.write("bundle.yaml", header+"images: ["+app+":1, "+app+":2, "+app+"@"+p.up.Image(app+":3", "").String()+"]")
	p.lock()
	p.options.Cache = t.TempDir()
	checkLock := func(changes int) []string {
		p.up.Requests("")
		if got := p.changes(bundler.LockOptions{Check: true}); len(got) != changes {
			t.Errorf("got %v, want %d changes", got, changes)
		}
		return p.up.Requests("GET /v2/" + app + "/manifests/")
	}
	if got := checkLock(0); len(got) > 0 {
		t.Errorf("with nothing moved, check pulled %v", got)
	}
	p.up.Image(app+":2", "moved")
	if got := checkLock(1); len(got) != 2 {
		t.Errorf("check pulled %v, want the moved index and its platform's manifest", got)
	}
	p.up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodHead {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		next.ServeHTTP(w, r)
	})
	checkLock(1)
}
