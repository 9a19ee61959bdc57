package addon

import (
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/imageref"
)

// Skips returns the test for a skipImages list. An entry matches every spelling
// of its repository, by its digest if both have one, and otherwise by its tag.
func Skips(list []string) func(imageref.Ref) bool {
	return func(ref imageref.Ref) bool {
		return slices.ContainsFunc(list, func(text string) bool {
			entry, err := imageref.Parse(text)
			if err != nil || canonicalRepository(entry) != canonicalRepository(ref) {
				return false
			}
			if entry.Digest != "" && ref.Digest != "" {
				return entry.Digest == ref.Digest
			}
			return entry.Tag != "" && entry.Tag == ref.Tag
		})
	}
}

func canonicalRepository(ref imageref.Ref) string {
	host, path, _ := strings.Cut(ref.Repository, "/")
	host = fetch.CanonicalRegistry(host)
	if host == fetch.DockerHub && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return host + "/" + path
}
