package host

import (
	"strings"
	"testing"
)

func TestBlockComesAndGoes(t *testing.T) {
	const theirs, later = "127.0.0.1 localhost\r\n", "10.0.0.9 added-later\n"
	text := WithBlock(WithBlock(theirs, []string{"10.0.0.1 old"})+later, []string{"10.0.0.2 $1new"})
	if strings.Contains(text, "old") || !strings.Contains(text, "\n10.0.0.2 $1new\n") || WithBlock(text, nil) != theirs+later {
		t.Errorf("got %q", text)
	}
	if got := WithBlock("no newline", []string{"x"}); !strings.HasPrefix(got, "no newline\n#") {
		t.Errorf("got %q", got)
	}
}

func TestALostMarkCostsTheSiteNoLine(t *testing.T) {
	const above, below = "127.0.0.1 localhost\n", "10.0.0.9 printer\n"
	ours := []string{"10.0.0.1 cp1"}
	whole := WithBlock(above, ours) + below
	for name, text := range map[string]string{
		"no END":               strings.Replace(whole, endMark+"\n", "", 1),
		"no BEGIN":             strings.Replace(whole, blockBegin, "", 1),
		"no END, then a block": strings.Replace(whole, endMark+"\n", "", 1) + WithBlock("", ours),
		"CRLF":                 strings.ReplaceAll(whole, "\n", "\r\n"),
	} {
		once := WithBlock(text, ours)
		twice := WithBlock(once, ours)
		if once != twice || strings.Count(twice, beginMark) != 1 {
			t.Errorf("%s: it does not settle:\n%s\nbecame\n%s", name, once, twice)
		}
		left := WithBlock(twice, nil)
		if !strings.Contains(left, "localhost") || !strings.Contains(left, "printer") || strings.Contains(left, "#") {
			t.Errorf("%s: got\n%s", name, left)
		}
	}
}
