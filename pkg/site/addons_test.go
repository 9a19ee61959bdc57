package site

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

func TestOnlyControlPlanesGetSiteValues(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secrets.yaml")
	must(0, os.WriteFile(file, []byte("db: {password: '0123', host: a, id: 12345678901}\r\n"), 0o600))
	c := parse("addons: {shop: {valuesFiles: ['" + file + "'], values: {db: {host: 'yes', user: null}}}}\n")
	dir := t.TempDir()
	must(Create(t.Context(), c, Options{Dir: dir}))
	must(0, os.Remove(file))
	for _, n := range c.Nodes {
		got, want := "null", "null"
		if n.Has(cluster.ControlPlane) {
			want = `{"shop":{"values":{"db":{"host":"yes","id":12345678901,"password":"0123","user":null}}}}`
		}
		if addons := must(kit.Load(dir+"/kits/"+n.Name+".kit", seal.Keys{})).Cluster.Addons; addons != nil {
			got = string(must(json.Marshal(addons)))
		}
		if got != want {
			t.Errorf("%s has %s, want %s", n.Name, got, want)
		}
	}
}

const shopTemplate = `{{ if .Values.refuse }}{{ fail (print "bad: " .Values.refuse) }}{{ end }}
apiVersion: v1
kind: Pod
metadata: {name: shop}
spec:
  priority: {{ .Values.priority | default 0 }}
  containers: [{name: a, image: {{ .Values.image }}, args: ["--helper-image={{ .Values.helper }}"]}]`

// shopBundle has the Helm add-on shop, which skips both its images, and the plain add-on plain.
func shopBundle() *archive.Bundle {
	blobs := map[archive.Blob][]byte{}
	add := func(data []byte) archive.Blob {
		blob := archive.Blob{Digest: digest.FromBytes(data), Size: int64(len(data))}
		blobs[blob] = data
		return blob
	}
	shop := must(json.Marshal(addon.Helm{
		Chart: charts.Files{
			{Name: "Chart.yaml", Data: []byte("apiVersion: v2\nname: shop\nversion: 1.0.0")},
			{Name: "templates/a.yaml", Data: []byte(shopTemplate)},
		},
		Values:     []byte(`{"image": "example.com/shop:1", "helper": "example.com/helper:1"}`),
		SkipImages: []string{"example.com/shop:1"},
	}))
	plain := []byte(`[{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}]`)
	contents := archive.Contents{Name: "apps", Platforms: []string{"linux/amd64"}, Addons: []archive.Addon{
		{Name: "shop", Namespace: "shop", Helm: true, Objects: add(shop)},
		{Name: "plain", Namespace: "shop", Objects: add(plain)},
	}}
	return must(archive.New(contents, nil, func(_ context.Context, b archive.Blob) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(blobs[b])), nil
	}))
}

func TestAddonsAreCheckedWithTheSitesSettings(t *testing.T) {
	for _, c := range [][2]string{
		{"shop: {values: {host: a}}", ""},
		{"shop: {values: {image: 'example.com/shop:2'}}", "the bundle lacks image example.com/shop:2, for Pod/shop"},
		{"shop: {values: {helper: 'example.com/help:2'}}", "the bundle lacks image example.com/help:2, found in"},
		{"shop: {values: {image: 'example.com/shop:2'}, skipImages: ['example.com/shop:2']}", ""},
		{"shop: {values: {refuse: hunter2}}", "bad: [site value]"},
		{"shop: {values: {priority: hunter2}}", "the API server would refuse Pod/shop"},
		{"plain: {values: {a: b}}", "takes patches and no values"},
		{"plain: {patches: [{target: {kind: ConfigMap}, merge: {data: {a: b}}}]}", ""},
		{"plain: {patches: [{target: {kind: Secret}, merge: {data: {a: b}}}]}", "site patch 1, for Secret: it matches no"},
	} {
		settings, want := c[0], c[1]
		problems, notes := CheckAddons(t.Context(), parse("addons: {"+settings+"}\n"), shopBundle())
		got := strings.Join(append(problems, notes...), "\n")
		if (got == "") != (want == "") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
	_, notes := CheckAddons(t.Context(), parse("addons: {shp: {values: {a: b}}}\n"), shopBundle())
	if len(notes) != 1 || !strings.HasPrefix(notes[0], "addons.shp was not checked") {
		t.Errorf("a misspelt name gives %q", notes)
	}
}
