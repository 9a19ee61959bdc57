package site

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

const (
	secondWorker = "  - {name: w2, address: 10.0.0.5, roles: [worker]}\n"
	samples      = "../../testdata/formats/"
)

func passphrase() (string, error) { return "sample", nil }

func newSite(t *testing.T) string {
	dir := t.TempDir()
	must(Create(t.Context(), parse(""), Options{Dir: dir}))
	return dir
}

func rotateTo(t *testing.T, dir string, stage int) *Result {
	t.Helper()
	result, err := RotateCA(t.Context(), nil, Options{Dir: dir, Stage: stage})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func stageKit(dir string, stage int, node string) *kit.Kit {
	return must(kit.Load(fmt.Sprintf("%s/rotation/stage-%d/%s.kit", dir, stage, node), seal.Keys{}))
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got error %v\nwant one with %q", err, text)
		}
	}
}

func read(path string) []byte { return must(os.ReadFile(path)) }

func write(path string, data []byte) { must(0, os.WriteFile(path, data, 0o600)) }

// filesIn returns every file below dir, by its relative path.
func filesIn(dir string) map[string]string {
	files := map[string]string{}
	must(0, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			files[must(filepath.Rel(dir, path))] = string(read(path))
		}
		return err
	}))
	return files
}

// accepts reports whether a node with one kit trusts every certificate in the other.
func accepts(verifier, holder *kit.Kit) bool {
	for _, leaf := range kit.Leaves(holder.Cluster, holder.Node) {
		cert := must(pki.ParseCerts(holder.Pair(leaf.Name).Cert))[0]
		options := x509.VerifyOptions{
			Roots:     pki.Pool(verifier.Authority(leaf.Authority).Cert),
			KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
		}
		if _, err := cert.Verify(options); err != nil {
			return false
		}
	}
	return true
}

// wantSameCAs compares two control planes' CAs and shared keys.
func wantSameCAs(t *testing.T, want, got *kit.Kit) {
	t.Helper()
	for _, name := range kit.Shared(want.Node) {
		if !bytes.Equal(want.Files[name], got.Files[name]) {
			t.Errorf("%s changed", name)
		}
	}
}

// wantKeysKept checks that the folder still has the CA keys of a control plane's kit.
func wantKeysKept(t *testing.T, dir string, k *kit.Kit) {
	t.Helper()
	for _, name := range kit.Authorities() {
		if !bytes.Contains(read(dir+"/"+secretsFile), k.Authority(name).Key) {
			t.Errorf("the key of %s from epoch %d is gone", name, k.Site.Epoch)
		}
	}
}
