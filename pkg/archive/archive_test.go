package archive

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestSignatures(t *testing.T) {
	b, other := sample(t, 10), sample(t, 20)
	otherKey, unsigned := sign(t, other), b.Digest()
	wantError(t, b.CheckSignature(otherKey), "is not signed")
	key := sign(t, b)
	opened, err := verifyBytes(t.Context(), tarOf(t, b))
	check(t, err)
	check(t, opened.CheckSignature(otherKey, key))
	if opened.Digest() != unsigned {
		t.Error("signing changed the digest")
	}
	wantError(t, opened.CheckSignature(otherKey), "signed by another key")
	wantError(t, opened.CheckSignature(), "signed by another key")
	check(t, other.attach(b.signature.manifest))
	wantError(t, other.CheckSignature(key), "changed after signing")
}

func TestDeltaKeepsWhatANodeDidNotNeedBefore(t *testing.T) {
	s := store{}
	c := s.contents(10, 20, 30)
	c.Images[1].Roles = []cluster.Role{cluster.ControlPlane, cluster.Worker}
	b, err := New(c, []byte("a lock"), s.open)
	check(t, err)
	old := sample(t, 10, 20).Contents
	delta, err := verifyBytes(t.Context(), tarOf(t, b.Since(old)))
	check(t, err)
	for i, want := range []bool{false, true, true} {
		if got := delta.Carries(c.Images[i].Variants[0].Layers[0]); got != want {
			t.Errorf("the delta carries image %d: %t, want %t", i, got, want)
		}
	}
	if delta.Base() != old.Digest() || delta.Contents.Digest() != b.Contents.Digest() {
		t.Error("the delta names the wrong base or release")
	}
}

func TestPartialArchiveKeepsItsIdentity(t *testing.T) {
	b := sample(t, 10, 20)
	key, left := sign(t, b), b.Contents.Images[0].Variants[0].Layers[0]
	var out bytes.Buffer
	check(t, b.Stream(t.Context(), &out, func(blob Blob) bool { return blob != left }))
	part, err := verifyBytes(t.Context(), out.Bytes())
	wantError(t, err, "partial")
	check(t, part.CheckSignature(key))
	check(t, drain(t.Context(), part.Open, b.Contents.Images[1].Variants[0].Layers[0], io.Discard))
	wantError(t, drain(t.Context(), part.Open, left, io.Discard), "not in this archive")
}

type counting struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (c counting) Write(p []byte) (int, error) {
	c.sent.Add(int64(len(p)))
	return c.ResponseWriter.Write(p)
}

func TestWebSourceSendsOnlyWhatIsOpened(t *testing.T) {
	up, b := upstreamtest.New(t), sample(t, 2<<20, 1000)
	up.File("/k8s.tar", tarOf(t, b))
	var sent atomic.Int64
	up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(counting{w, &sent}, r) })
	remote, err := Open(t.Context(), up.URL+"/k8s.tar", Network{})
	check(t, err)
	check(t, drain(t.Context(), remote.Open, b.Contents.Images[1].Variants[0].Layers[0], io.Discard))
	if sent.Load() > 200<<10 {
		t.Errorf("the server sent %d bytes", sent.Load())
	}
	check(t, remote.Verify(t.Context(), nil))
}

func TestMalformedContentsAreRefused(t *testing.T) {
	for want, change := range map[string]func(*Contents){
		`"/etc/../../x" is malformed`:  func(c *Contents) { c.Files[0].Entries[0].Path = "/etc/../../x" },
		`"x" is malformed`:             func(c *Contents) { c.Files[0].Entries[0].Path = "x" },
		"not the name of a command":    func(c *Contents) { c.Files[0].Provides = []string{"../x"} },
		`blob "sha256:../x" is malfor`: func(c *Contents) { c.Images[0].Variants[0].Config.Digest = "sha256:../x" },
		`image "--help:0" is malforme`: func(c *Contents) { c.Images[0].Repository = "--help" },
		"are not supported":            func(c *Contents) { c.Platforms = append(c.Platforms, "linux/s390x") },
		"which the bundle is not":      func(c *Contents) { c.Files[0].Platform = otherPlatforms },
	} {
		s := store{}
		c := s.contents(10)
		change(&c)
		_, err := New(c, nil, s.open)
		wantError(t, err, want)
	}
}

func TestNewerFormatIsRefusedByName(t *testing.T) {
	b := sample(t)
	_, err := Load(t.Context(), []byte(strings.Replace(string(b.root), typeBundle, typeBundleAny+"v4", 1)), b.Open)
	wantError(t, err, "needs a newer kubeferry")
}

func TestOnlyABundleWithExtrasNeedsTheirFormat(t *testing.T) {
	s := store{}
	c := s.contents()
	for want, extras := range map[string][]string{typeBundle: nil, typeBundleV3: {"metrics-server"}} {
		c.Extras = extras
		b, err := New(c, nil, s.open)
		check(t, err)
		if got := b.manifest.ArtifactType; got != want || strings.Contains(string(encode(c)), "extras") != (extras != nil) {
			t.Errorf("with the extras %v, the format is %s and the contents are %s", extras, got, encode(c))
		}
	}
}

func TestPartsAndChecksumsKeepAURLsQuery(t *testing.T) {
	dir := t.TempDir()
	_, err := sample(t, 30000).Write(t.Context(), filepath.Join(dir, "k8s.tar"), WriteOptions{PartSize: 20000})
	check(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "token=x" {
			t.Errorf("the server was asked for %s", r.URL)
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	defer server.Close()
	for _, name := range []string{"/k8s.tar", "/k8s.tar.001"} {
		remote, err := Open(t.Context(), server.URL+name+"?token=x", Network{})
		check(t, err)
		check(t, remote.Verify(t.Context(), nil))
		if len(remote.detached(t.Context()).Sums) == 0 {
			t.Errorf("%s came without its checksums", name)
		}
	}
}

func TestSplittingThroughALinkKeepsTheWholeArchive(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(dir, link))
	name := filepath.Join(dir, "k8s.tar")
	_, err := sample(t, 30000).Write(t.Context(), name, WriteOptions{})
	check(t, err)
	whole, err := Open(t.Context(), name, Network{})
	check(t, err)
	_, err = whole.Write(t.Context(), filepath.Join(link, "k8s.tar"), WriteOptions{PartSize: 20000})
	check(t, err)
	_, err = os.Stat(name)
	check(t, err)
}
