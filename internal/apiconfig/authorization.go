package apiconfig

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Authorization lists, in order, what decides whether a request is allowed.
type Authorization struct {
	Header
	Authorizers []authorizer `json:"authorizers"`
}

type authorizer struct {
	Type    string   `json:"type"`
	Name    string   `json:"name"`
	Webhook *webhook `json:"webhook"`
}

type webhook struct {
	AuthorizedTTL             metav1.Duration  `json:"authorizedTTL"`
	UnauthorizedTTL           metav1.Duration  `json:"unauthorizedTTL"`
	CacheAuthorizedRequests   bool             `json:"cacheAuthorizedRequests"`
	CacheUnauthorizedRequests bool             `json:"cacheUnauthorizedRequests"`
	Timeout                   metav1.Duration  `json:"timeout"`
	ReviewVersion             string           `json:"subjectAccessReviewVersion"`
	MatchReviewVersion        string           `json:"matchConditionSubjectAccessReviewVersion"`
	FailurePolicy             string           `json:"failurePolicy"`
	ConnectionInfo            connection       `json:"connectionInfo"`
	MatchConditions           []matchCondition `json:"matchConditions"`
}

type connection struct {
	Type           string `json:"type"`
	KubeConfigFile string `json:"kubeConfigFile"`
}

type matchCondition struct {
	Expression string `json:"expression"`
}

// Reads lists the webhooks' kubeconfigs.
func (a *Authorization) Reads() (paths []string) {
	for _, each := range a.Authorizers {
		if each.Webhook != nil && each.Webhook.ConnectionInfo.KubeConfigFile != "" {
			paths = append(paths, each.Webhook.ConnectionInfo.KubeConfigFile)
		}
	}
	return paths
}

// Problems is as in File.
func (a *Authorization) Problems() []string {
	p := a.check("AuthorizationConfiguration", configGroup+"/v1", configGroup+"/v1beta1")
	for _, needed := range []string{"Node", "RBAC"} {
		if !slices.ContainsFunc(a.Authorizers, func(each authorizer) bool { return each.Type == needed }) {
			p.addf("authorizers has none of type %s, which the cluster's own programs need", needed)
		}
	}
	names := map[string]bool{"": true}
	types := map[string]bool{}
	for i, each := range a.Authorizers {
		field := fmt.Sprintf("authorizers[%d]", i)
		p.oneOf(field+".type", each.Type, "Node", "RBAC", "Webhook", "AlwaysAllow", "AlwaysDeny")
		if names[each.Name] {
			p.addf("%s needs a name of its own", field)
		}
		names[each.Name] = true
		if each.Name != "" && len(validation.IsDNS1123Subdomain(each.Name)) > 0 {
			p.addf("%s.name is %q, and may have only lower-case letters, digits, '-' and '.'", field, each.Name)
		}
		if types[each.Type] && each.Type != "Webhook" {
			p.addf("%s is a second authorizer of type %s; only Webhook may be repeated", field, each.Type)
		}
		types[each.Type] = true
		if (each.Type == "Webhook") != (each.Webhook != nil) {
			p.addf("%s needs both the type Webhook and the field webhook, or neither", field)
		} else if each.Webhook != nil {
			p.webhook(field+".webhook", *each.Webhook)
		}
	}
	return p
}

func (p *problems) webhook(field string, w webhook) {
	if w.Timeout.Duration <= 0 || w.Timeout.Duration > 30*time.Second {
		p.addf("%s.timeout must be given, and at most 30s", field)
	}
	p.oneOf(field+".subjectAccessReviewVersion", w.ReviewVersion, "v1", "v1beta1")
	p.oneOf(field+".failurePolicy", w.FailurePolicy, "NoOpinion", "Deny")
	p.oneOf(field+".connectionInfo.type", w.ConnectionInfo.Type, "KubeConfigFile")
	if w.ConnectionInfo.KubeConfigFile == "" {
		p.addf("%s.connectionInfo.kubeConfigFile is missing", field)
	}
}
