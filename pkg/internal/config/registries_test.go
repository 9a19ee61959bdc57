package config

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/redact"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func registryFilesOf(c *cluster.Cluster, servesBundles bool) map[string]ledger.File {
	files := map[string]ledger.File{}
	for _, f := range must(Node{Cluster: c}.RegistryFiles(servesBundles)) {
		files[strings.TrimPrefix(f.Path, cluster.RegistryDir+"/")] = f
	}
	return files
}

func TestAMirrorsPathKeepsItsOldMeaningToo(t *testing.T) {
	urls := []string{"https://a/hub/", "http://b:5000/v2/hub", "https://c/docker/v2", "https://d"}
	var got []string
	for _, m := range siteMirrors(urls, hostSettings{}) {
		if m.settings.OverridePath {
			m.url += " exactly"
		}
		got = append(got, m.url)
	}
	want := []string{
		"https://a/v2/hub exactly", "http://b:5000/v2/hub exactly", "https://c/docker/v2", "https://d",
		"https://a/hub/v2",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestALoginGoesToTheMirrorsOrElseToTheHost(t *testing.T) {
	files := registryFilesOf(&cluster.Cluster{Registries: []cluster.Registry{
		{Host: "index.docker.io", Mirrors: []string{"https://m", "https://m"}, Username: "a", Password: "b"},
		{Host: "own", Username: "a", Password: "b"},
	}}, true)
	const (
		login = "header = {Authorization = 'Basic YTpi'}\n"
		pulls = "capabilities = ['pull', 'resolve']\n"
		local = "\n[host.\"http://127.0.0.1:6446\"]\n" + pulls
	)
	for name, want := range map[string]string{
		"docker.io/hosts.toml": local + "\n[host.\"https://m\"]\n" + pulls + login,
		"own/hosts.toml":       login + local,
	} {
		f := files[name]
		if string(f.Data) != want || f.Mode != 0o600 || !f.Secret {
			t.Errorf("%s has mode %o and\n%s", name, f.Mode, f.Data)
		}
		if shown := string(redact.Text(f.Data)); strings.Contains(shown, "YTpi") {
			t.Errorf("support would show\n%s", shown)
		}
	}
}

func TestTheDefaultHidesNoFolderOfTheSite(t *testing.T) {
	for list, want := range map[string]bool{
		"": true, "/site:/etc/containerd/certs.d/": true, "/etc/containerd/certs.d:/site": false, "/site": false,
	} {
		images := map[string]any{"registry": map[string]any{"config_path": list}}
		c := &cluster.Cluster{}
		c.Containerd.Config = cluster.Patch{"plugins": map[string]any{"io.containerd.cri.v1.images": images}}
		if _, got := registryFilesOf(c, true)["_default/hosts.toml"]; got != want {
			t.Errorf("with config_path %q, _default is written: %t", list, got)
		}
	}
}
