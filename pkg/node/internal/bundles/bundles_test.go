package bundles

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

func TestASourceIsPrintedWithoutItsSecrets(t *testing.T) {
	for source, want := range map[string]string{
		"https://me:hunter2@example.com/b.tar":      "https://example.com/b.tar",
		"https://example.com/b.tar?token=hunter2":   "https://example.com/b.tar",
		"oci://me:hunter2@example.com/bundles/b:v1": "oci://example.com/bundles/b:v1",
		"https://me:hunter2%@example.com/b.tar":     "(a malformed URL)",
		"/media/100% full/b.tar":                    "/media/100% full/b.tar",
	} {
		expect.Equal(t, "printed", want, fetch.RedactSource(source))
	}
}

func TestAFailedSourceDoesNotShowItsPassword(t *testing.T) {
	server := httptest.NewTLSServer(http.FileServer(http.Dir("../../../../testdata/formats/bundle-v1")))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.crt")
	must(0, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	address := strings.Replace(server.URL, "://", "://me:hunter2@", 1)
	for file, want := range map[string]string{"/absent.tar": "absent.tar", "/app.tar": "trust.keys refuses"} {
		err := New(disk.Local()).OpenSource(t.Context(), address+file, archive.Network{CAFiles: []string{ca}}, []string{"x"})
		expect.Error(t, err, want)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("the password is in %q", err)
		}
	}
}

func coreContents() *archive.Contents {
	c := &archive.Contents{Kubernetes: "v1.34.3", Images: []archive.Image{{Component: "coredns"}, {Repository: "shop"}}}
	for _, name := range []string{"etcd", "containerd", catalog.Installer} {
		c.Files = append(c.Files, archive.File{Name: name, Core: true, Platform: Platform, SHA256: "old"})
	}
	return c
}

func TestAnotherCoreTakesAnUpgrade(t *testing.T) {
	for want, edit := range map[string]func(*archive.Contents){
		"the bundle has v1.34.4": func(c *archive.Contents) { c.Kubernetes = "v1.34.4" },
		"another etcd":           func(c *archive.Contents) { c.Files[0].SHA256 = "new" },
		"another containerd":     func(c *archive.Contents) { c.Files[1].SHA256 = "new" },
		"another coredns":        func(c *archive.Contents) { c.Images[0].Root.Digest = "new" },
		"": func(c *archive.Contents) {
			c.Files[2].SHA256 = "new"
			c.Images[1].Root.Digest = "new"
		},
	} {
		next := coreContents()
		edit(next)
		expect.Error(t, SameCore(coreContents(), next), want)
	}
}
