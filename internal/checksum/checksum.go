// Package checksum reads the checksum files that projects publish.
package checksum

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize limits a checksum file.
const MaxSize = 4 << 20

var (
	gnuLine = regexp.MustCompile(`^([0-9a-fA-F]{64})(?:\s+\*?(.+))?$`)
	bsdLine = regexp.MustCompile(`^SHA2?-?256 ?\((.+)\) ?= ([0-9a-fA-F]{64})$`)
)

// Find returns the SHA-256 sum that a checksum file gives for a file name. It
// reads a lone sum and the sha256sum and BSD forms, and passes over other
// lines, such as PGP armour.
func Find(data []byte, name string) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return "", err
	}
	found := ""
	for line := range bytes.Lines(text) {
		var sum, listed string
		if m := gnuLine.FindSubmatch(bytes.TrimSpace(line)); m != nil {
			sum, listed = string(m[1]), string(m[2])
		} else if m := bsdLine.FindSubmatch(bytes.TrimSpace(line)); m != nil {
			sum, listed = string(m[2]), string(m[1])
		}
		if sum == "" || listed != "" && listed != "-" && path.Base(listed) != name {
			continue
		}
		if found != "" && !strings.EqualFold(found, sum) {
			return "", fmt.Errorf("it gives different sums for %s", name)
		}
		found = strings.ToLower(sum)
	}
	if found == "" {
		return "", fmt.Errorf("it has no SHA-256 sum for %s", name)
	}
	return found, nil
}
