package bundler_test

import (
	"regexp"
	"slices"
	"testing"
)

func TestOnlyMirrorsThatMatchNothingAreReported(t *testing.T) {
	p := newProject(t, "images: [nginx]\naddons: [{name: web, manifests: [https://files.example.com/web.yaml]}]\n"+
		"files: [{name: tool, url: 'https://dl.k8s.io/{arch}/tool', install: /usr/local/bin/tool}]")
	p.up.Image("docker.io/library/nginx:latest", "")
	p.up.Image(app+":1", "")
	p.up.File("https://files.example.com/web.yaml", []byte(deployment))
	p.up.File("https://dl.k8s.io/amd64/tool", []byte("#!/bin/sh\n"))
	p.options.Mirrors = []string{
		"index.docker.io/nginx=" + p.up.Host() + "/docker.io/library/nginx",
		"Registry.example.com:443=" + p.up.Host() + "/registry.example.com",
		"https://files.example.com=" + p.up.URL + "/files.example.com",
		"https://dl.k8s.io/amd64=" + p.up.URL + "/dl.k8s.io/amd64",
		"dl.k8s.io=" + p.up.Host(),
	}
	warning := regexp.MustCompile(`warning: --mirror \S+`)
	for _, run := range []func() error{p.tryLock, p.tryBuild, p.tryLock, p.tryBuild} {
		p.progress.Reset()
		check(t, run())
		got := warning.FindAllString(p.progress.String(), -1)
		if !slices.Equal(got, []string{"warning: --mirror dl.k8s.io"}) {
			t.Errorf("got %q, want a warning for dl.k8s.io alone", got)
		}
	}
}
