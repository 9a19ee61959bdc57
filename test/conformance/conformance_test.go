//go:build e2e

// Package conformance runs the OCI distribution conformance suite against the nodes' registry endpoint.
package conformance

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/node/registry"
	"github.com/kubeferry/kubeferry/internal/node/registry/registrytest"
)

const (
	suite      = "github.com/opencontainers/distribution-spec/conformance@v0.0.0-20260831232431-97274622c111"
	repository = "docker.io/library/conformance"
)

// pullSpecs says how often each spec must pass.
var pullSpecs = map[string]int{
	"ping":                                   1,
	"read-only/tag-list":                     1,
	"read-only/head/manifest-head-by-tag":    2,
	"read-only/head/manifest-head-by-digest": 2,
	"read-only/head/blob-head":               2,
	"read-only/pull/manifest-by-tag":         2,
	"read-only/pull/manifest-by-digest":      2,
	"read-only/pull/blob-get":                2,
	"missing-manifest/by-digest":             1,
	"missing-manifest/by-tag":                1,
	"invalid-digest-format/manifest-get":     1,
}

func TestThePullSpecsPass(t *testing.T) {
	dir := t.TempDir()
	output, err := run(t, dir, []string{"GOBIN=" + dir}, "go", "install", suite)
	if err != nil {
		t.Fatalf("build the suite: %v\n%s", err, output)
	}
	library := registrytest.New(repository)
	settings := fill(t, library)
	server := httptest.NewServer(registry.Handler{Library: library})
	defer server.Close()
	settings = append(settings,
		"OCI_REGISTRY="+server.Listener.Addr().String(), "OCI_TLS=disabled", "OCI_RESULTS_DIR="+dir,
		"OCI_REPO1="+repository, "OCI_REPO2="+repository+"2",
		"OCI_API_PULL=true", "OCI_API_PUSH=false", "OCI_API_REFERRER=false",
		"OCI_API_BLOBS_DELETE=false", "OCI_API_MANIFESTS_DELETE=false", "OCI_API_TAGS_DELETE=false",
		// The same option for manifests fails with any read-only registry: the suite does not keep those answers.
		"OCI_API_BLOBS_DIGEST_HEADER=true")
	output, err = run(t, dir, settings, filepath.Join(dir, "conformance"))
	t.Log(output)
	// With pushes off, the suite prints its whole report, and then crashes as it saves a copy.
	if err != nil && !strings.Contains(output, "main.(*runner).ReportResultsYAML") {
		t.Fatal(err)
	}
	if !strings.Contains(output, "OCI Conformance Result: Pass\n") {
		t.Error("the suite has not passed")
	}
	// A run that skips everything passes too.
	for name, want := range pullSpecs {
		passed := regexp.MustCompile(`(?m)^ +OCI Conformance Test/` + name + `: Pass$`)
		if got := len(passed.FindAllString(output, -1)); got != want {
			t.Errorf("%s passed %d times, not %d", name, got, want)
		}
	}
}

// fill adds an image and its index, and returns the settings that name them.
func fill(t *testing.T, library *registrytest.Library) []string {
	describe := func(mediaType string, c registry.Content) v1.Descriptor {
		return v1.Descriptor{MediaType: mediaType, Digest: c.Digest, Size: c.Size}
	}
	encode := func(value any) []byte {
		data, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	config := library.Add(encode(v1.Image{}))
	layer := library.Add([]byte(strings.Repeat("layer", 1000)))
	image := library.Add(encode(v1.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: v1.MediaTypeImageManifest,
		Config:    describe(v1.MediaTypeImageConfig, config),
		Layers:    []v1.Descriptor{describe(v1.MediaTypeImageLayer, layer)},
	}), "image")
	index := library.Add(encode(v1.Index{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: v1.MediaTypeImageIndex,
		Manifests: []v1.Descriptor{describe(v1.MediaTypeImageManifest, image)},
	}), "index")
	return []string{
		"OCI_RO_DATA_TAGS=image index",
		fmt.Sprintf("OCI_RO_DATA_MANIFESTS=%s %s", image.Digest, index.Digest),
		fmt.Sprintf("OCI_RO_DATA_BLOBS=%s %s", config.Digest, layer.Digest),
	}
}

func run(t *testing.T, dir string, env []string, command ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}
