// Package layout holds the tree to its rules on imports.
package layout

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/kubeferry/kubeferry/"

func list(t *testing.T, args ...string) []string {
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = "../..", append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0"), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// layer orders the packages. None may import one above it.
func layer(path string) int {
	layers := [][]string{
		{"test/"}, {"cmd/"}, {"pkg/fleet"}, {"pkg/node"}, {"pkg/site", "pkg/bundler"}, {"pkg/internal/"}, {"pkg/"},
		{"internal/"}, {"manifests", "docs"},
	}
	return slices.IndexFunc(layers, func(prefixes []string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, module+prefix) })
	})
}

func TestImportsRunDownwards(t *testing.T) {
	for _, line := range list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && layer(imported) < layer(paths[0]) {
				t.Errorf("%s imports %s", paths[0], imported)
			}
		}
	}
}

// bundle also builds for macOS and Windows, which the node's machinery does not.
func TestTheBundlerLeavesTheHostAlone(t *testing.T) {
	for _, path := range list(t, "-deps", "./cmd/bundle") {
		if slices.Contains([]string{module + "internal/host", module + "internal/node/ledger"}, path) {
			t.Errorf("bundle links %s", path)
		}
	}
}

func TestTheInstallerStaysLean(t *testing.T) {
	unwanted := []string{
		// It renders charts, and leaves installing them to the bundle's Helm: both would not fit in 64 MB.
		"helm.sh/helm/v4/pkg/action", "k8s.io/kubernetes", module + "pkg/bundler", module + "internal/host/fake",
		module + "internal/expect",
	}
	for _, path := range list(t, "-deps", "./cmd/nodeinstall") {
		for _, banned := range unwanted {
			if strings.HasPrefix(path, banned) {
				t.Errorf("nodeinstall links %s", path)
			}
		}
	}
}
