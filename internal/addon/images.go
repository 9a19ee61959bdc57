package addon

import (
	"slices"

	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/imageref"
)

// Skips returns the test for a skipImages list. An entry matches every spelling
// of its repository, by its digest if both have one, and otherwise by its tag.
func Skips(list []string) func(imageref.Ref) bool {
	return func(ref imageref.Ref) bool {
		return slices.ContainsFunc(list, func(text string) bool {
			entry, err := imageref.Parse(text)
			if err != nil || fetch.CanonicalRepository(entry.Repository) != fetch.CanonicalRepository(ref.Repository) {
				return false
			}
			if entry.Digest != "" && ref.Digest != "" {
				return entry.Digest == ref.Digest
			}
			return entry.Tag != "" && entry.Tag == ref.Tag
		})
	}
}
