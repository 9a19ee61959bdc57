package fetch

import (
	"net/url"
	"strings"
)

// DockerHub is the spelling that CanonicalRegistry gives to all of Docker Hub's.
const DockerHub = "docker.io"

var defaultPorts = map[string]string{"https": ":443", "http": ":80"}

func isURL(s string) bool { return strings.Contains(s, "://") }

// canonicalHost spells a URL's host and port in one way.
func canonicalHost(u *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(u.Host), defaultPorts[u.Scheme])
}

// origin is what a login is for: a scheme, a host and a port.
func origin(u *url.URL) string { return u.Scheme + "://" + canonicalHost(u) }

// SameOrigin reports whether two URLs have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool { return origin(a) == origin(b) }

// canonicalURL respells a URL's origin and drops its login. The rest keeps its exact text.
func canonicalURL(address string) string {
	_, rest, _ := strings.Cut(address, "://")
	end := len(address) - len(rest) + strings.IndexAny(rest+"/", "/?#")
	u, err := url.Parse(address[:end])
	if err != nil {
		return address
	}
	return origin(u) + address[end:]
}

// CutURL returns what follows a prefix in a URL, however their hosts are spelled.
func CutURL(address, prefix string) (rest string, found bool) {
	return cutSegments(canonicalURL(address), canonicalURL(strings.TrimRight(prefix, "/")))
}

// cutSegments is strings.CutPrefix for whole path segments.
func cutSegments(name, prefix string) (string, bool) {
	rest, ok := strings.CutPrefix(name, prefix)
	return rest, ok && (rest == "" || rest[0] == '/')
}

// CanonicalRegistry gives one spelling to the hosts that are the same registry.
func CanonicalRegistry(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), defaultPorts["https"])
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return DockerHub
	}
	return host
}

// qualify puts a canonical registry at the start of a repository, or of a prefix of one.
func qualify(name string) string {
	first, _, _ := strings.Cut(name, "/")
	if !strings.ContainsAny(first, ".:") && first != "localhost" && first == strings.ToLower(first) {
		return DockerHub + "/" + name
	}
	return CanonicalRegistry(first) + name[len(first):]
}

// CanonicalRepository spells a repository as Docker reads it.
func CanonicalRepository(name string) string {
	name = qualify(name)
	if path, ok := strings.CutPrefix(name, DockerHub+"/"); ok && !strings.Contains(path, "/") {
		return DockerHub + "/library/" + path
	}
	return name
}
