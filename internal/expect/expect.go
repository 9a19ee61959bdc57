// Package expect has the assertions that tests share.
package expect

import (
	"strings"

	"github.com/google/go-cmp/cmp"
)

// T is a test, or one case of a property test.
type T interface {
	Helper()
	Errorf(format string, args ...any)
}

// Equal shows how two values differ, if they do.
func Equal[V any](t T, what string, want, got V) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Error wants an error that holds some text, or no error if the text is empty.
func Error(t T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}
