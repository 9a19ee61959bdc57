package main

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/pkg/spec"
)

const (
	events = `{"items": [
	{"involvedObject": {"namespace": "db", "name": "a"}, "source": {"host": "w1"}, "message": "Pulling image \"redis:7\""},
	{"involvedObject": {"namespace": "db", "name": "b"}, "source": {"host": "w2"},
	 "message": "Pulling image \"docker.io/library/redis:7\""}]}
{"items": [{"involvedObject": {"namespace": "db", "name": "c"}, "source": {"host": "w1"},
	"message": "Container image \"example.com/never:1\" is not present with pull policy of Never"}]}`
	pods = `{"items": [{"metadata": {"namespace": "web", "name": "d"}, "spec": {"nodeName": "w2"}, "status": {
	"initContainerStatuses": [{"image": "example.com/init:2", "state": {"waiting": {"reason": "ImagePullBackOff"}}}],
	"containerStatuses": [
		{"image": "example.com/waits:1", "state": {"waiting": {"reason": "PodInitializing"}}},
		{"image": "example.com/runs:1", "state": {"running": {}}}]}}]}`
)

func TestPullsBecomeLinesOfASpec(t *testing.T) {
	seen := pulls{}
	for _, output := range []string{events, pods, events} {
		if err := seen.read(output); err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	if seen.report(&out) == nil {
		t.Error("pulls do not fail the rehearsal")
	}
	_, pasted, _ := strings.Cut(out.String(), "\n")
	s, err := spec.Parse("bundle.yaml", []byte("apiVersion: kubeferry/v1\nkind: Bundle\nname: a\n"+pasted))
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, pasted)
	}
	var got []string
	for _, image := range s.Images {
		got = append(got, image.Ref)
	}
	want := []string{"docker.io/library/redis:7", "example.com/init:2", "example.com/never:1"}
	if !slices.Equal(got, want) {
		t.Errorf("the pasted lines give %q, want %q", got, want)
	}
	for _, text := range []string{"redis:7 # pod db/a on w1\n", "init:2 # pod web/d on w2\n"} {
		if !strings.Contains(pasted, text) {
			t.Errorf("%q is not in:\n%s", text, pasted)
		}
	}
}

func TestNoPullsAreNoErrorButCutOutputIs(t *testing.T) {
	seen := pulls{}
	if err := seen.read(`{"items": []}`); err != nil || seen.report(io.Discard) != nil {
		t.Errorf("an empty list gives %v and %v", err, seen.report(io.Discard))
	}
	if err := seen.read(events + pods[:40]); err == nil || len(seen) != 2 {
		t.Errorf("cut output gives %v and %v, want an error and the two images before the cut", err, seen)
	}
}
