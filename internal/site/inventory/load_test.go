package inventory

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

// unpack writes a txtar's files, each as save leaves it, and returns their folder.
func unpack(t *testing.T, archive string, save func(string) string) string {
	t.Helper()
	dir := t.TempDir()
	for _, f := range txtar.Parse([]byte(archive)).Files {
		path := filepath.Join(dir, f.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(save(string(f.Data))), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestPrecedenceIsAnsibles(t *testing.T) {
	archive, err := os.ReadFile("testdata/precedence.txtar")
	if err != nil {
		t.Fatal(err)
	}
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for _, save := range []func(string) string{strings.Clone, windows} {
		inv, err := Load(unpack(t, string(archive), save))
		if err != nil {
			t.Fatal(err)
		}
		vars := inv.Resolved()["n1"]
		delete(vars, "ansible_group_priority")
		if len(vars) != 13 {
			t.Errorf("got %d variables: %v", len(vars), vars)
		}
		for name := range vars {
			if got, err := Get[string](vars, name); got != "wins" {
				t.Errorf("%s is %q, %v", name, got, err)
			}
		}
		if !strings.Contains(strings.Join(inv.Notes, "\n"), "left out all.yml, nobody.yml in ") {
			t.Errorf("got the notes %q", inv.Notes)
		}
	}
}

func TestKubespraysOwnGroupsGetTheirVars(t *testing.T) {
	inv, err := Load(unpack(t, `
-- hosts --
[kube-master]
plane
[kube-node]
worker
[etcd]
store
-- group_vars/k8s_cluster.yml --
a: cluster
b: cluster
-- group_vars/kube_control_plane.yml --
a: plane
-- group_vars/kube_node.yml --
b: worker
`, strings.Clone))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]Vars{
		"plane":  {"a": "plane\n", "b": "cluster\n"},
		"worker": {"a": "cluster\n", "b": "worker\n"},
		"store":  {},
	}
	if diff := cmp.Diff(want, inv.Resolved()); diff != "" {
		t.Error(diff)
	}
}

func TestLoadNamesTheFileThatItCannotRead(t *testing.T) {
	const hosts = "-- hosts --\nn1\n"
	for archive, want := range map[string]string{
		"-- group_vars/all.yml --\n":                         "has no inventory file",
		"-- hosts --\n$ANSIBLE_VAULT;1.1;AES256\n3132\n":     "hosts: it is encrypted",
		"-- hosts --\n#!/bin/sh\n":                           "hosts: it is a script",
		hosts + "-- play.yml --\n---\n- hosts: all\n":        "give the inventory's file",
		hosts + "-- group_vars/all.yml --\na: b\n\tc: d\n":   "all.yml: ",
		hosts + "-- host_vars/n1 --\npassword=hunter2\n":     "n1: line 1: expected names",
		hosts + "-- host_vars/n1.yml --\n&a {<<: *a}\n":      "past the limit",
		hosts + "-- group_vars --\n../sample/group_vars\n\n": "group_vars",
	} {
		_, err := Load(unpack(t, archive, strings.Clone))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", archive, err, want)
		}
	}
}

func TestGetGuessesNothing(t *testing.T) {
	vars := Vars{"ini": "{{one}}", "filtered": "{{}}", "block": "{% if a %}b{% endif %}", "empty": ""}
	err := parseVars([]byte(`
one: [a]
name: a
whole: "{{ one }}"
item: ["{{ name }}"]
part: ["{{ name }}.example"]
undefined: "{{ elsewhere }}"
loop: ["{{ loop }}", "{{ loop }}"]
secret: !vault |
  $ANSIBLE_VAULT;1.1;AES256
  3132
indirect: ["{{ secret }}"]
mixed: [a, [b]]
`), vars)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"one", "ini", "whole", "item"} {
		if got, err := Get[[]string](vars, name); err != nil || !slices.Equal(got, []string{"a"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for name, want := range map[string]error{
		"unset": nil, "empty": nil, "mixed": errType, "secret": errEncrypted, "indirect": errEncrypted,
		"part": errTemplate, "undefined": errTemplate, "loop": errTemplate, "filtered": errTemplate, "block": errTemplate,
	} {
		if got, err := Get[[]string](vars, name); got != nil || !errors.Is(err, want) {
			t.Errorf("%s: got %q and %v, want %v", name, got, err, want)
		}
	}
}
