//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"strings"
)

// varying is what differs from run to run: digests, numbers, and the width of columns.
var varying = regexp.MustCompile(`[0-9a-f]{12,}|[0-9]+(\.[0-9]+)*|\s+`)

// printsAsShown wants the lines that a page shows, in their order. A "…" stands for any text.
func (w *world) printsAsShown(out, shown string) {
	w.Helper()
	rest := varying.ReplaceAllString(out, "")
	for part := range strings.FieldsFuncSeq(shown, func(r rune) bool { return r == '\n' || r == '…' }) {
		_, after, found := strings.Cut(rest, varying.ReplaceAllString(part, ""))
		if !found {
			w.Errorf("the page shows %q, which is not at that place in:\n%s", part, out)
			continue
		}
		rest = after
	}
}

var outputBlock = regexp.MustCompile("(?s)```text\n(.*?)```")

// printsAsRunbook wants the output that a runbook shows. The blocks under its heading count from 1.
func (w *world) printsAsRunbook(out, heading string, block int) {
	w.Helper()
	page, err := os.ReadFile("../../docs/runbooks.md")
	w.must(err)
	_, section, _ := strings.Cut(string(page), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	blocks := outputBlock.FindAllStringSubmatch(section, -1)
	if len(blocks) < block {
		w.Fatalf("the runbook %q shows %d outputs, and not %d", heading, len(blocks), block)
	}
	w.printsAsShown(out, blocks[block-1][1])
}
