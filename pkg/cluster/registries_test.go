package cluster

import (
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/node/redact"
)

const withLogin = "registries: [{host: docker.io, username: me, passwordFile: p}]\n"

func TestAPasswordIsReadAtTheDeskAndLoadsAgain(t *testing.T) {
	long := strings.Repeat("a hunter2 ", 30)
	for _, password := range []string{"hunter2", "0123", ` it's "a": #hunter2 `, "two hunter2, pâté", long} {
		for _, text := range []string{password, password + "\n", "\ufeff" + password + "\r\n"} {
			c := must(load(t, withLogin+`proxy: {url: "http://me:it's@hunter2@p:3128/"}`, map[string]string{"p": text}))
			stored := must(c.Marshal())
			if got := must(Parse("cluster.yaml", stored)).Registries[0]; got.Password != password {
				t.Errorf("%q gives %+v", text, got)
			}
			for _, shown := range [][]byte{redact.Text(stored), must(c.WithoutLogins().Marshal())} {
				if strings.Contains(string(shown), "hunter2") {
					t.Errorf("%q shows in\n%s", password, shown)
				}
			}
		}
	}
}

func TestBadLoginsAndProxiesAreRefusedWithoutTheirPasswords(t *testing.T) {
	const elsewhere = "containerd: {config: {plugins: {io.containerd.cri.v1.images: {registry: {config_path: /x}}}}}"
	for _, test := range []struct{ settings, file, want string }{
		{withLogin, "\r\n", "is empty"},
		{withLogin, "hunter2\nmore", "on one line"},
		{withLogin, "\xff\xfeh\x00", "in UTF-8"},
		{withLogin + elsewhere, "hunter2", "would not use this login"},
		{"registries: [{host: a, username: me, passwordFile: none}]", "", "passwordFile: open"},
		{"registries: [{host: a, username: me}]", "", "no passwordFile"},
		{"registries: [{host: a, password: hunter2}]", "", "no username"},
		{`registries: [{host: a, username: "me:hunter2"}]`, "", "without a colon"},
		{"registries: [{host: a, username: me, password: hunter2, passwordFile: p}]", "x", "keep one"},
		{`proxy: {url: "me:hunter2@p:3128"}`, "", "proxy.url: is not a URL"},
		{`proxy: {url: "http://me:1/hunter2@p"}`, "", "percent-encode"},
		{`proxy: {url: "http://me:hunter2@10.96.0.9"}`, "", "is inside network.services"},
		{"proxy: {noProxy: [a]}", "", "no url"},
		{`proxy: {url: "http://p", noProxy: ["a,b"]}`, "", "noProxy[0]"},
	} {
		_, err := load(t, test.settings, map[string]string{"p": test.file})
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", test.settings, err, test.want)
		}
	}
}
