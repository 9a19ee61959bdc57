package fetch

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
)

// tokenPath is no path of the registry API, and never leaves this process.
const tokenPath = "/kubeferry-token-service"

var realmPattern = regexp.MustCompile(`(?i)\brealm="(https?://[^"]+)"`)

// siblingTokenService lets a registry that is known by its IP address have its
// token service on another port of that address, as a self-hosted GitLab has.
//
// go-containerregistry refuses a realm at a private address unless it is the
// registry's very port, so that a registry cannot aim requests at other machines.
// This realm is on the machine that the user named, so it is shown to the
// library as a path of the registry. All other realms stay subject to its rule.
type siblingTokenService struct {
	registry string
	next     http.RoundTripper
	realm    atomic.Pointer[url.URL]
}

func (t *siblingTokenService) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Host != t.registry {
		return t.next.RoundTrip(req)
	}
	if realm := t.realm.Load(); realm != nil && req.URL.Path == tokenPath {
		return t.askForToken(req, *realm)
	}
	resp, err := t.next.RoundTrip(req)
	if err == nil {
		t.respell(req.URL, resp.Header.Values("WWW-Authenticate"))
	}
	return resp, err
}

func (t *siblingTokenService) askForToken(req *http.Request, realm url.URL) (*http.Response, error) {
	req = req.Clone(req.Context())
	realm.RawQuery = req.URL.RawQuery
	req.URL, req.Host = &realm, realm.Host
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("reach the token service at %s: %w", realm.Host, err)
	}
	return resp, nil
}

// respell edits a response's challenges in place.
func (t *siblingTokenService) respell(registry *url.URL, challenges []string) {
	for i, challenge := range challenges {
		match := realmPattern.FindStringSubmatch(challenge)
		if match == nil {
			continue
		}
		realm, err := url.Parse(match[1])
		if err != nil || realm.Host == registry.Host || realm.Hostname() != registry.Hostname() ||
			net.ParseIP(realm.Hostname()) == nil {
			continue
		}
		t.realm.Store(realm)
		standIn := url.URL{Scheme: realm.Scheme, Host: registry.Host, Path: tokenPath, RawQuery: realm.RawQuery}
		challenges[i] = strings.Replace(challenge, match[1], standIn.String(), 1)
	}
}

// explainRealm adds a fix to go-containerregistry's refusal of a token service, which has no type.
func explainRealm(err error) error {
	if !strings.Contains(err.Error(), "invalid realm") {
		return err
	}
	return fmt.Errorf("%w; in the registry's configuration, set the token realm to an https:// URL "+
		"with a host name, or with the registry's own address", err)
}
