package bundler

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/bundler/spdx"
	"github.com/kubeferry/kubeferry/internal/distro"
	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// SBOM returns SPDX 2.3 JSON that lists every image, download, installed file,
// package and add-on of a bundle. It does not look inside images or programs.
func SBOM(b *archive.Bundle, created time.Time) ([]byte, error) {
	c := b.Contents
	doc := spdx.Document{
		Version: "SPDX-2.3", DataLicense: "CC0-1.0", ID: "SPDXRef-DOCUMENT", Name: c.Name,
		Namespace: "https://spdx.org/spdxdocs/kubeferry-" + b.Digest().Encoded(),
		Creation:  spdx.Creation{Created: created.UTC().Format(time.RFC3339), Creators: []string{"Tool: kubeferry-" + version.Number}},
	}
	add := func(parent, relation string, d digest.Digest, p spdx.Package) string {
		p.ID, p.Download = fmt.Sprintf("SPDXRef-Package-%d", len(doc.Packages)), cmp.Or(p.Download, spdx.NoAssertion)
		p.Checksums = []spdx.Checksum{{Algorithm: "SHA256", Value: d.Encoded()}}
		doc.Packages = append(doc.Packages, p)
		doc.Relationships = append(doc.Relationships, spdx.Relationship{From: parent, Type: relation, To: p.ID})
		return p.ID
	}
	bundle := add(doc.ID, "DESCRIBES", b.Digest(), spdx.Package{Name: c.Name, Version: c.Kubernetes, Purpose: "ARCHIVE"})
	for _, i := range c.Images {
		root := add(bundle, "CONTAINS", i.Root.Digest, imagePackage(i, i.Root.Digest, ""))
		for _, v := range i.Variants {
			if m := v.Manifests[len(v.Manifests)-1]; m != i.Root {
				add(root, "CONTAINS", m.Digest, imagePackage(i, m.Digest, v.Platform))
			}
		}
	}
	for _, f := range c.Files {
		p := spdx.Package{Name: f.Name, Version: f.Version, Purpose: "INSTALL", Comment: f.Platform}
		if spec.IsURL(f.Source) {
			p.Download = f.Source
		}
		download := add(bundle, "CONTAINS", blob.FromHex(f.SHA256), p)
		// As packages, since an SPDX file must have a SHA-1 sum.
		for _, e := range f.Entries {
			add(download, "CONTAINS", e.Content.Digest, spdx.Package{Name: path.Base(e.Path), Version: f.Version, FileName: e.Path, Purpose: "FILE", Comment: f.Platform})
		}
	}
	for _, p := range c.Packages {
		add(bundle, "CONTAINS", p.File.Digest, osPackage(p))
	}
	for _, a := range c.Addons {
		add(bundle, "CONTAINS", a.Objects.Digest, spdx.Package{Name: a.Name, Version: a.Version, Purpose: "APPLICATION"})
	}
	data, err := json.MarshalIndent(doc, "", "  ")
	return append(data, '\n'), err
}

func osPackage(p archive.Package) spdx.Package {
	format, _ := distro.FormatOf(p.OS) // The bundle has checked it.
	vendor, _, _ := strings.Cut(p.OS, "-")
	qualifiers := url.Values{"arch": {p.Architecture}, "distro": {p.OS}}
	number := p.Version
	if epoch, rest, has := strings.Cut(number, ":"); has && format == distro.RPM {
		qualifiers.Set("epoch", epoch)
		number = rest
	}
	purl := fmt.Sprintf("pkg:%s/%s/%s@%s?%s",
		format, vendor, url.QueryEscape(p.Name), url.QueryEscape(number), qualifiers.Encode())
	described := spdx.Package{
		Name: p.Name, Version: p.Version, Purpose: "INSTALL", Comment: p.OS + " " + p.Platform,
		References: []spdx.Reference{{Category: "PACKAGE-MANAGER", Type: "purl", Locator: purl}},
	}
	if spec.IsURL(p.Source) {
		described.Download = p.Source
	}
	return described
}

func imagePackage(i archive.Image, d digest.Digest, platform string) spdx.Package {
	qualifiers := url.Values{"repository_url": {i.Repository}}
	if i.Tag != "" {
		qualifiers.Set("tag", i.Tag)
	}
	if platform != "" {
		qualifiers.Set("arch", path.Base(platform))
	}
	purl := "pkg:oci/" + path.Base(i.Repository) + "@" + url.QueryEscape(d.String()) + "?" + qualifiers.Encode()
	return spdx.Package{
		Name: i.Repository, Version: cmp.Or(i.Tag, i.Root.Digest.String()), Purpose: "CONTAINER", Comment: platform,
		References: []spdx.Reference{{Category: "PACKAGE-MANAGER", Type: "purl", Locator: purl}},
	}
}
