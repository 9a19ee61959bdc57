package host

import (
	"slices"
	"strings"
)

const (
	beginMark  = "# BEGIN kubeferry"
	endMark    = "# END kubeferry"
	blockBegin = beginMark + ": nodeinstall rewrites these lines\n"
)

// WithBlock returns a shared file's text with our lines in it, or with no
// trace of them if there are none.
//
// Only what lies between a BEGIN line and the END line that directly closes it
// is ours. Where a mark has lost its partner, nothing says where our lines end,
// so only the mark goes, with any lines after it that ours lists word for word.
func WithBlock(text string, lines []string, ours ...string) string {
	var kept []string
	place := -1
	all := slices.Collect(strings.Lines(text))
	for i := 0; i < len(all); i++ {
		switch {
		case strings.HasPrefix(all[i], endMark):
		case strings.HasPrefix(all[i], beginMark):
			place = len(kept)
			i += blockLength(all[i+1:], slices.Concat(lines, ours))
		default:
			kept = append(kept, all[i])
		}
	}
	if len(lines) == 0 {
		return strings.Join(kept, "")
	}
	if place < 0 {
		place = len(kept)
	}
	before := strings.Join(kept[:place], "")
	if before != "" && !strings.HasSuffix(before, "\n") {
		before += "\n"
	}
	return before + blockBegin + strings.Join(lines, "\n") + "\n" + endMark + "\n" + strings.Join(kept[place:], "")
}

// blockLength counts the lines after a BEGIN mark that belong to its block.
func blockLength(rest, ours []string) int {
	next := slices.IndexFunc(rest, func(line string) bool {
		return strings.HasPrefix(line, beginMark) || strings.HasPrefix(line, endMark)
	})
	if next >= 0 && strings.HasPrefix(rest[next], endMark) {
		return next + 1
	}
	n := 0
	for n < len(rest) && slices.Contains(ours, strings.TrimSpace(rest[n])) {
		n++
	}
	return n
}
