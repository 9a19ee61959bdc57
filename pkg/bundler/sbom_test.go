package bundler_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	spdxjson "github.com/spdx/tools-golang/json"
	"github.com/spdx/tools-golang/spdxlib"

	"github.com/kubeferry/kubeferry/pkg/bundler"
)

func TestSBOMIsValidAndListsEverything(t *testing.T) {
	b := mixedProject(t).build()
	data, err := bundler.SBOM(b, time.Unix(0, 0))
	check(t, err)
	doc, err := spdxjson.Read(bytes.NewReader(data))
	check(t, err)
	check(t, spdxlib.ValidateDocument(doc))
	names := map[string]string{}
	for _, p := range doc.Packages {
		if sum := p.PackageChecksums[0].Value; names[sum] == "" {
			names[sum] = p.PackageName
		}
	}
	for _, a := range b.Contents.Artifacts() {
		if name := names[a.Digest.Encoded()]; name == "" || !strings.HasPrefix(a.Name, name) {
			t.Errorf("%s %s is listed as %q", a.Kind, a.Name, name)
		}
	}
	wantText(t, string(data), `"created": "1970-01-01T00:00:00Z"`, "pkg:oci/app@sha256%3A", "/usr/local/bin/tool", "https://files.example.com/tool-amd64")
}
