package config

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/registry"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// unlistedDialTimeout ends a pull from a host that the site has not listed and that does not answer.
// It includes the lookup, so it outlasts the five seconds that a dead first name server costs.
const unlistedDialTimeout = "7s"

// hostSettings are what hosts.toml says of the registry itself, or of one mirror.
type hostSettings struct {
	CA           string            `toml:"ca,omitempty"`
	Capabilities []string          `toml:"capabilities,omitempty"`
	OverridePath bool              `toml:"override_path,omitempty"`
	DialTimeout  string            `toml:"dial_timeout,omitempty"`
	Header       map[string]string `toml:"header,inline,omitempty"`
}

type mirror struct {
	url      string
	settings hostSettings
}

// RegistryFiles returns the files that tell containerd where to pull from.
// With servesBundles, the node's own registry endpoint comes before all else.
func (n Node) RegistryFiles(servesBundles bool) ([]ledger.File, error) {
	var local []mirror
	if servesBundles {
		local = []mirror{{url: "http://" + registry.Address}}
	}
	var files []ledger.File
	for _, r := range n.Cluster.Registries {
		host := r.Host
		if hub, _ := n.Cluster.Registry("docker.io"); hub.Host == host {
			host = "docker.io"
		}
		own, err := listedRegistryFiles(path.Join(cluster.RegistryDir, host), r, local)
		if err != nil {
			return nil, err
		}
		files = append(files, own...)
	}
	// _default matches every host, so it would hide the site's folders that come after this one.
	dirs := n.Cluster.Containerd.RegistryDirs()
	if !servesBundles || len(dirs) == 0 || dirs[len(dirs)-1] != cluster.RegistryDir {
		return files, nil
	}
	text, err := hostsFile(hostSettings{DialTimeout: unlistedDialTimeout}, local)
	return append(files, file(cluster.RegistryDir+"/_default/hosts.toml", text)), err
}

func listedRegistryFiles(dir string, r cluster.Registry, local []mirror) ([]ledger.File, error) {
	var files []ledger.File
	var anonymous hostSettings
	if r.CA != "" {
		anonymous.CA = dir + "/ca.crt"
		files = append(files, file(anonymous.CA, []byte(r.CA)))
	}
	login, newFile := anonymous, file
	if r.Username != "" {
		// hosts.toml has no field for a login. containerd sends a host's headers to its token service too.
		pair := base64.StdEncoding.EncodeToString([]byte(r.Username + ":" + r.Password))
		login.Header = map[string]string{"Authorization": "Basic " + pair}
		newFile = secret
	}
	own := anonymous
	if len(r.Mirrors) == 0 {
		own = login
	}
	text, err := hostsFile(own, slices.Concat(local, siteMirrors(r.Mirrors, login)))
	return append(files, newFile(dir+"/hosts.toml", text)), err
}

// siteMirrors gives each URL's path its meaning. /hub may be a folder of repositories, at /v2/hub, or a whole
// registry, at /hub/v2, which is all that it meant to release 0.1. Both are tried, the second after all others.
func siteMirrors(urls []string, settings hostSettings) []mirror {
	exact := settings
	exact.OverridePath = true
	var first, last []mirror
	for _, text := range urls {
		u, err := url.Parse(text)
		if err != nil { // The cluster file's validation has refused it.
			continue
		}
		folder := path.Clean("/" + u.EscapedPath())
		server := u.Scheme + "://" + u.Host
		if folder == "/" || strings.HasSuffix(folder, "/v2") {
			first = append(first, mirror{text, settings})
			continue
		}
		if !strings.HasPrefix(folder, "/v2/") {
			last = append(last, mirror{server + folder + "/v2", settings})
		}
		if !strings.Contains(folder, "/v2/") {
			folder = "/v2" + folder
		}
		first = append(first, mirror{server + folder, exact})
	}
	return append(first, last...)
}

// hostsFile writes the mirrors one by one, as containerd tries them in the file's order.
func hostsFile(own hostSettings, mirrors []mirror) ([]byte, error) {
	text, err := toml.Marshal(own)
	if err != nil {
		return nil, err
	}
	written := map[string]bool{}
	for _, m := range mirrors {
		if written[m.url] { // containerd ignores a file that has a table twice.
			continue
		}
		written[m.url] = true
		m.settings.Capabilities = []string{"pull", "resolve"}
		table, err := toml.Marshal(m.settings)
		if err != nil {
			return nil, err
		}
		name, _ := json.Marshal(m.url) // It is a string.
		text = fmt.Appendf(text, "\n[host.%s]\n%s", name, table)
	}
	return text, nil
}
