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
