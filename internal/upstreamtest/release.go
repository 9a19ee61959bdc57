package upstreamtest

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"github.com/kubeferry/kubeferry/internal/catalog"
)

// Release serves made-up parts at every address that the catalog gives for a
// Kubernetes version and some extras, for amd64 and arm64.
func (s *Server) Release(kubernetes string, extras ...string) error {
	components, err := catalog.Release(kubernetes, extras...)
	s.components(components...)
	return err
}

// Helm serves a made-up Helm at the catalog's address.
func (s *Server) Helm() { s.components(catalog.Helm()) }

func (s *Server) components(components ...catalog.Component) {
	sums := map[string][]byte{}
	for _, c := range components {
		if c.Image != "" {
			s.Image(c.Expand(c.Image), "")
			continue
		}
		for _, arch := range []string{"amd64", "arm64"} {
			expand := func(text string) string { return strings.ReplaceAll(c.Expand(text), "{arch}", arch) }
			url, sumURL := expand(c.URL), expand(c.ChecksumURL)
			data := Program(arch, url)
			if len(c.Extract) > 0 {
				members := map[string][]byte{}
				for pattern := range c.Extract {
					members["./"+strings.ReplaceAll(pattern, "*", "any")] = Program(arch, url+pattern)
				}
				data = Tarball(members)
			}
			sums[sumURL] = fmt.Appendf(sums[sumURL], "%x  %s\n", sha256.Sum256(data), path.Base(url))
			s.File(url, data)
			s.File(sumURL, sums[sumURL])
		}
	}
}
