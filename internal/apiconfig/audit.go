package apiconfig

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AuditPolicy says what the audit log records. The first rule that matches a request decides.
type AuditPolicy struct {
	Header
	Metadata          metav1.ObjectMeta `json:"metadata"`
	Rules             []auditRule       `json:"rules"`
	OmitStages        []string          `json:"omitStages"`
	OmitManagedFields bool              `json:"omitManagedFields"`
}

type auditRule struct {
	Level             string           `json:"level"`
	Users             []string         `json:"users"`
	UserGroups        []string         `json:"userGroups"`
	Verbs             []string         `json:"verbs"`
	Resources         []groupResources `json:"resources"`
	Namespaces        []string         `json:"namespaces"`
	NonResourceURLs   []string         `json:"nonResourceURLs"`
	OmitStages        []string         `json:"omitStages"`
	OmitManagedFields bool             `json:"omitManagedFields"`
}

type groupResources struct {
	Group         string   `json:"group"`
	Resources     []string `json:"resources"`
	ResourceNames []string `json:"resourceNames"`
}

// Reads is empty.
func (*AuditPolicy) Reads() []string { return nil }

// Problems is as in File.
func (a *AuditPolicy) Problems() []string {
	p := a.check("Policy", "audit.k8s.io/v1")
	if len(a.Rules) == 0 {
		p.addf("it has no rules")
	}
	p.stages("omitStages", a.OmitStages)
	for i, rule := range a.Rules {
		field := fmt.Sprintf("rules[%d]", i)
		p.oneOf(field+".level", rule.Level, "None", "Metadata", "Request", "RequestResponse")
		p.stages(field+".omitStages", rule.OmitStages)
		if len(rule.NonResourceURLs) > 0 && len(rule.Resources)+len(rule.Namespaces) > 0 {
			p.addf("%s has nonResourceURLs beside resources or namespaces; make it two rules", field)
		}
	}
	return p
}

func (p *problems) stages(field string, stages []string) {
	for _, stage := range stages {
		p.oneOf(field, stage, "RequestReceived", "ResponseStarted", "ResponseComplete", "Panic")
	}
}

// resource is a kind of request. Its name may end in a subresource.
type resource struct{ group, name string }

// confidential are the requests whose bodies hold a secret or a token.
var confidential = []resource{{"", "secrets"}, {"", "serviceaccounts/token"}, {"authentication.k8s.io", "tokenreviews"}}

// RuleThatLogsSecrets finds a rule that could record the value of a secret or a token.
func (a *AuditPolicy) RuleThatLogsSecrets() (index int, found bool) {
	for _, r := range confidential {
		for i, rule := range a.Rules {
			some, all := rule.matches(r)
			if some && strings.HasPrefix(rule.Level, "Request") {
				return i, true
			}
			if all {
				break
			}
		}
	}
	return 0, false
}

// matches reports whether a rule decides some of the requests for a resource, and whether it decides all.
func (rule auditRule) matches(r resource) (some, all bool) {
	if len(rule.NonResourceURLs) > 0 {
		return false, false
	}
	some = len(rule.Resources) == 0
	everyName := some
	for _, listed := range rule.Resources {
		if listed.has(r) {
			some = true
			// Before Kubernetes 1.37, the group * matches nothing.
			everyName = everyName || len(listed.ResourceNames) == 0 && listed.Group != "*"
		}
	}
	everyCaller := len(rule.Users)+len(rule.UserGroups)+len(rule.Verbs)+len(rule.Namespaces) == 0
	return some, everyName && everyCaller
}

func (g groupResources) has(r resource) bool {
	main, sub, _ := strings.Cut(r.name, "/")
	spellings := []string{"*", r.name, main + "/*", "*/" + sub}
	named := slices.ContainsFunc(g.Resources, func(name string) bool { return slices.Contains(spellings, name) })
	return (g.Group == r.group || g.Group == "*") && (named || len(g.Resources) == 0)
}
