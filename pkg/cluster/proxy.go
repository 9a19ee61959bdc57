package cluster

import (
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Proxy is an HTTP proxy for containerd's pulls.
type Proxy struct {
	// URL may hold a login.
	URL string `json:"url,omitempty"`
	// NoProxy lists the names, addresses and networks that are reached directly, beside the cluster's own.
	NoProxy []string `json:"noProxy,omitempty"`
}

var (
	proxyHostPattern = regexp.MustCompile(`^[A-Za-z0-9._:\[\]-]+$`)
	noProxyPattern   = regexp.MustCompile(`^(\*?\.)?` + dnsName + `(:[0-9]{1,5})?$`)
)

func (p *Proxy) validate(doc *strictyaml.Document) {
	if p.URL == "" && len(p.NoProxy) == 0 {
		return
	}
	u, err := url.Parse(p.URL)
	switch {
	case p.URL == "":
		doc.Addf("proxy", "has noProxy, but no url")
	case err != nil || !isProxyURL(u): // The parser's error would quote the password.
		doc.Addf("proxy.url", "is not a URL such as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT; "+
			"percent-encode special characters in a password")
	default:
		// In this form a password has no character that a unit's environment or the redaction would trip on.
		p.URL = (&url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}).String()
	}
	for i, entry := range p.NoProxy {
		if !isNoProxyEntry(entry) {
			doc.Addf(fmt.Sprintf("proxy.noProxy[%d]", i), "%q is not one name, address or network", entry)
		}
	}
}

func isProxyURL(u *url.URL) bool {
	bare := strings.Trim(u.Path, "/") == "" && u.RawQuery == "" && u.Fragment == ""
	return isWebURL(u) && bare && proxyHostPattern.MatchString(u.Hostname())
}

func isNoProxyEntry(entry string) bool {
	_, notNetwork := netip.ParsePrefix(entry)
	address, notAddress := netip.ParseAddr(entry)
	return notNetwork == nil || notAddress == nil && address.Zone() == "" ||
		noProxyPattern.MatchString(strings.ToLower(entry))
}
