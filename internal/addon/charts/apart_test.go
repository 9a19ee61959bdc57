package charts

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
)

func releaseOf(template string) Release {
	return Release{Name: "a", Namespace: "default", KubeVersion: "v1.34.3", Chart: Files{
		{"Chart.yaml", []byte("apiVersion: v2\nname: a\nversion: 1.0.0")},
		{"values.yaml", []byte(`again: "{{ tpl .Values.again . }}"`)},
		{"templates/a.yaml", []byte(template)},
	}}
}

const endless = "{{ range 1000000000 }}{{ range 1000000000 }}{{ end }}{{ end }}"

func TestARenderingEndsAtItsMemoryLimit(t *testing.T) {
	for _, template := range []string{"{{ tpl .Values.again . }}", `{{ repeat 2000000000 "a" }}`} {
		if _, err := releaseOf(template).Render(t.Context()); err == nil || !strings.Contains(err.Error(), "limit of") {
			t.Errorf("%s: got %v, want an error that names a limit", template, err)
		}
	}
}

func TestARenderingEndsAtItsTimeLimit(t *testing.T) {
	timeLimit = 100 * time.Millisecond
	defer func() { timeLimit = TimeLimit }()
	_, err := releaseOf(endless).Render(t.Context())
	if err == nil || !strings.Contains(err.Error(), "longer than the limit of 100ms") {
		t.Errorf("got %v, want an error that names the limit", err)
	}
}

func TestARenderingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := releaseOf(endless).Render(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
}
