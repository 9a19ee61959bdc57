package host

import (
	"regexp"
	"strings"
)

const (
	blockBegin = "# BEGIN kubeferry: nodeinstall rewrites these lines\n"
	blockEnd   = "# END kubeferry\n"
)

var block = regexp.MustCompile(`(?ms)^# BEGIN kubeferry.*?^# END kubeferry[^\n]*\n?`)

// WithBlock returns a shared file's text with our lines in it, or with no
// trace of them if there are none.
func WithBlock(text string, lines []string) string {
	ours := ""
	if len(lines) > 0 {
		ours = blockBegin + strings.Join(lines, "\n") + "\n" + blockEnd
	}
	if block.MatchString(text) {
		return block.ReplaceAllLiteralString(text, ours)
	}
	if text != "" && ours != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + ours
}
