package fetch

import (
	"slices"
	"testing"
)

func TestEverySpellingMatchesAMirror(t *testing.T) {
	nginx := []string{
		"nginx", "library/nginx", "docker.io/nginx", "docker.io/library/nginx", "index.docker.io/nginx",
		"registry-1.docker.io/library/nginx", "Docker.IO:443/nginx",
	}
	for _, spellings := range [][]string{
		nginx,
		{"bitnami/redis", "index.docker.io/bitnami/redis"},
		{"ghcr.io/app", "GHCR.io:443/app"},
		{"https://dl.k8s.io/A", "HTTPS://DL.k8s.io:443/A"},
	} {
		for _, from := range spellings {
			to := "mirror.example.com/x"
			if isURL(from) {
				to = "https://" + to
			}
			c := newClient(t, Options{Mirrors: []string{from + "=" + to}})
			for _, name := range spellings {
				if got := c.Mirrored(name); got != to || c.UnmatchedMirrors([]string{name}) != nil {
					t.Errorf("with a mirror of %s, %s goes to %s", from, name, got)
				}
			}
		}
	}
}

func TestWhatAMirrorDoesNotMatch(t *testing.T) {
	c := newClient(t, Options{Mirrors: []string{
		"index.docker.io/nginx=m.example.com/n", "oci://ghcr.io=m.example.com/g", "https://dl.k8s.io/a=https://m.example.com",
	}})
	others := []string{"docker.io/nginx-ui", "ghcr.io:5000/app", "http://dl.k8s.io/a", "https://dl.k8s.io/A"}
	for _, name := range others {
		if got := c.Mirrored(name); got != name {
			t.Errorf("%s goes to %s", name, got)
		}
	}
	if got := c.Mirrored("docker.io/nginx/unit"); got != "m.example.com/n/unit" {
		t.Errorf("the organization's image goes to %s", got)
	}
	got := c.UnmatchedMirrors(append(others, "oci://ghcr.io/chart"))
	if want := []string{"https://dl.k8s.io/a", "index.docker.io/nginx"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	_, err := New(Options{Mirrors: []string{"ghcr.io=user:hunter2@m.example.com"}})
	wantError(t, err, "mirror 1 has a login in a registry's address; remove it, and run `docker login`")
}
