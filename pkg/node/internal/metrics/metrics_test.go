package metrics

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeferry/kubeferry/internal/ui"
)

func TestThePageIsInTheTextFormat(t *testing.T) {
	var p page
	first, second := gauge{"a", "Help for a."}, gauge{"b", "Help for b."}
	p.add(first, 1<<40, label{"name", "\"x\\\n\xff"}, label{"ca", "true"})
	p.addFlag(first, true)
	p.addTime(second, time.Time{})
	const want = `# HELP kubeferry_a Help for a.
# TYPE kubeferry_a gauge
kubeferry_a{name="\"x\\\n?",ca="true"} 1099511627776
kubeferry_a 1
# HELP kubeferry_b Help for b.
# TYPE kubeferry_b gauge
kubeferry_b 0
`
	if string(p.text) != want {
		t.Errorf("got:\n%s", p.text)
	}
}

func TestWhatCouldNotBeFoundOutIsKeptApartFromDrift(t *testing.T) {
	for _, test := range []struct {
		status      string
		err         error
		want, lacks string
		well        bool
	}{
		{`{"drift": []}`, nil, "\nkubeferry_drift_findings 0\n", "success 0", true},
		{`{"drift": [{"what": "hunter2"}, {}]}`, nil, "\nkubeferry_drift_findings 2\n", "hunter2", false},
		{`{"unknown": [{}]}`, nil, "\nkubeferry_unknown_findings 1\n", "drift_findings 1", false},
		{`{"unfinished": "upgrade"}`, nil, "\nkubeferry_unfinished_operation 1\n", "success 0", false},
		{``, errors.New("hunter2"), "\nkubeferry_status_success 0\n", "_findings", false},
		{`[]`, nil, "\nkubeferry_status_success 0\n", "_findings", false},
	} {
		status := func(context.Context) ([]byte, error) { return []byte(test.status), test.err }
		text, well := (&Service{Out: ui.New(nil), Status: status}).inspect(t.Context())
		if !strings.Contains(string(text), test.want) || strings.Contains(string(text), test.lacks) || well != test.well {
			t.Errorf("%s is well=%t, and gives:\n%s", test.status, well, text)
		}
	}
}

func TestStatusRunsAfterAChangeHasEndedAndOtherwiseSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := schedule{latest: time.Now().Add(whileUnwell)}
		want := func(after time.Duration, fingerprint string, due bool) {
			t.Helper()
			time.Sleep(after)
			if s.due(fingerprint) != due {
				t.Errorf("want due=%t", due)
			}
		}
		want(0, "a", false)
		want(interval, "b", false)
		want(interval, "b", true)
		s.ran(time.Second, true)
		want(whileUnwell, "b", false)
		want(whileWell, "b", true)
		s.ran(time.Minute, false)
		want(interval, "c", false)
		want(interval, "c", false) // It rests after a slow run.
		want(whileUnwell, "d", true)
	})
}
