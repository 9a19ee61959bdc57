package memo

import (
	"strconv"
	"testing"
)

func TestOnlyResultsAreKept(t *testing.T) {
	calls := map[string]int{}
	parse := Func(func(text string) (int, error) {
		calls[text]++
		return strconv.Atoi(text)
	})
	for range 2 {
		if n, err := parse("7"); n != 7 || err != nil {
			t.Errorf("got %d and %v, want 7", n, err)
		}
		if _, err := parse("x"); err == nil {
			t.Error("the error was dropped")
		}
	}
	if calls["7"] != 1 || calls["x"] != 2 {
		t.Errorf("got the calls %v, want one for the result and two for the error", calls)
	}
}
