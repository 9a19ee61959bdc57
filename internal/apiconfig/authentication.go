package apiconfig

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/kubeferry/kubeferry/internal/pki"
)

// Authentication says whose tokens the API server accepts, and what needs no login.
type Authentication struct {
	Header
	JWT       []authenticator `json:"jwt,omitempty"`
	Anonymous *anonymous      `json:"anonymous,omitempty"`
}

type anonymous struct {
	Enabled    bool        `json:"enabled"`
	Conditions []condition `json:"conditions,omitempty"`
}

type condition struct {
	Path string `json:"path"`
}

type authenticator struct {
	Issuer               issuer        `json:"issuer"`
	ClaimValidationRules []claimRule   `json:"claimValidationRules,omitempty"`
	ClaimMappings        claimMappings `json:"claimMappings"`
	UserValidationRules  []userRule    `json:"userValidationRules,omitempty"`
}

type issuer struct {
	URL                  string   `json:"url"`
	DiscoveryURL         string   `json:"discoveryURL,omitempty"`
	CertificateAuthority string   `json:"certificateAuthority,omitempty"`
	Audiences            []string `json:"audiences"`
	AudienceMatchPolicy  string   `json:"audienceMatchPolicy,omitempty"`
	EgressSelectorType   string   `json:"egressSelectorType,omitempty"`
}

type claimRule struct {
	Claim         string `json:"claim,omitempty"`
	RequiredValue string `json:"requiredValue,omitempty"`
	Expression    string `json:"expression,omitempty"`
	Message       string `json:"message,omitempty"`
}

type userRule struct {
	Expression string `json:"expression"`
	Message    string `json:"message,omitempty"`
}

type claimMappings struct {
	Username prefixedClaim  `json:"username"`
	Groups   prefixedClaim  `json:"groups,omitzero"`
	UID      claim          `json:"uid,omitzero"`
	Extra    []extraMapping `json:"extra,omitempty"`
}

type claim struct {
	Claim      string `json:"claim,omitempty"`
	Expression string `json:"expression,omitempty"`
}

type prefixedClaim struct {
	Claim      string  `json:"claim,omitempty"`
	Prefix     *string `json:"prefix,omitempty"`
	Expression string  `json:"expression,omitempty"`
}

type extraMapping struct {
	Key             string `json:"key"`
	ValueExpression string `json:"valueExpression"`
}

// probes are the paths that the kubelet and the balancers ask with no login.
var probes = []condition{{"/livez"}, {"/readyz"}}

// NewAuthentication returns a file that changes nothing, in the version that every supported Kubernetes reads.
func NewAuthentication() *Authentication {
	return &Authentication{Header: Header{configGroup + "/v1beta1", "AuthenticationConfiguration"}}
}

// LimitAnonymous leaves only the health checks open without a login, unless the file has its own list.
func (a *Authentication) LimitAnonymous() {
	if a.Anonymous == nil {
		a.Anonymous = &anonymous{Enabled: true, Conditions: append(slices.Clip(probes), condition{"/healthz"})}
	}
}

// Reads is empty, as the file holds its CAs itself.
func (*Authentication) Reads() []string { return nil }

// Problems is as in File.
func (a *Authentication) Problems() []string {
	p := a.check("AuthenticationConfiguration", configGroup+"/v1beta1", configGroup+"/v1")
	if a.Anonymous != nil && !a.Anonymous.allowsProbes() {
		p.addf("anonymous must be enabled for /livez and /readyz, or the kubelet keeps restarting the API server")
	}
	issuers := map[string]bool{}
	for i, jwt := range a.JWT {
		field := fmt.Sprintf("jwt[%d]", i)
		if issuers[jwt.Issuer.URL] {
			p.addf("%s.issuer.url is that of an earlier issuer too", field)
		}
		issuers[jwt.Issuer.URL] = true
		p.issuer(field+".issuer", jwt.Issuer)
		if jwt.ClaimMappings.Username == (prefixedClaim{}) {
			p.addf("%s.claimMappings.username is missing", field)
		}
		p.mapping(field+".claimMappings.username", jwt.ClaimMappings.Username)
		p.mapping(field+".claimMappings.groups", jwt.ClaimMappings.Groups)
	}
	return p
}

func (a anonymous) allowsProbes() bool {
	closed := func(probe condition) bool { return len(a.Conditions) > 0 && !slices.Contains(a.Conditions, probe) }
	return a.Enabled && !slices.ContainsFunc(probes, closed)
}

func (p *problems) issuer(field string, i issuer) {
	u, err := url.Parse(i.URL)
	if err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		p.addf("%s.url must be an https:// URL with no login or query", field)
	}
	switch {
	case len(i.Audiences) == 0:
		p.addf("%s.audiences is missing; give the client ID", field)
	case len(i.Audiences) > 1 || i.AudienceMatchPolicy != "":
		p.oneOf(field+".audienceMatchPolicy", i.AudienceMatchPolicy, "MatchAny")
	}
	if _, err := pki.ParseCerts([]byte(i.CertificateAuthority)); err != nil && i.CertificateAuthority != "" {
		p.addf("%s.certificateAuthority must be the certificate itself in PEM, and not a file's name: %v", field, err)
	}
}

func (p *problems) mapping(field string, m prefixedClaim) {
	switch {
	case m == prefixedClaim{}:
	case (m.Claim == "") == (m.Expression == ""):
		p.addf("%s needs either claim or expression", field)
	case m.Claim != "" && m.Prefix == nil:
		p.addf(`%s needs a prefix beside its claim, such as "oidc:"`, field)
	case m.Claim == "" && m.Prefix != nil:
		p.addf("%s cannot have a prefix beside an expression", field)
	}
}
