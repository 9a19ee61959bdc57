package apiconfig

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/manifests"
)

func TestARuleThatLogsSecretsIsFoundInAnySpelling(t *testing.T) {
	const (
		tokens  = `{group: "", resources: [serviceaccounts/token]}, {group: authentication.k8s.io}`
		secrets = `{group: "", resources: [secrets]}`
		all     = `{level: RequestResponse}`
	)
	for rules, want := range map[string]bool{
		all:                 true,
		`{level: Metadata}`: false,
		`{level: Request, nonResourceURLs: ["*"]}`:                                          false,
		`{level: Request, resources: [{resources: [pods]}]}`:                                false,
		`{level: Request, resources: [{group: "*"}]}`:                                       true,
		`{level: Request, resources: [{group: ""}]}`:                                        true,
		`{level: Request, resources: [{resources: ["*"]}]}`:                                 true,
		`{level: Request, resources: [{resources: ["*/token"]}]}`:                           true,
		`{level: Metadata, resources: [` + secrets + `]}, ` + all:                           true,
		`{level: Metadata, resources: [` + secrets + `, ` + tokens + `]}, ` + all:           false,
		`{level: None, verbs: [get], resources: [` + secrets + `, ` + tokens + `]}, ` + all: true,
	} {
		var policy AuditPolicy
		if err := yaml.UnmarshalStrict([]byte("rules: ["+rules+"]"), &policy); err != nil {
			t.Fatal(err)
		}
		if _, found := policy.RuleThatLogsSecrets(); found != want {
			t.Errorf("%s: got %t", rules, found)
		}
	}
}

func TestTheDefaultPolicyIsValidAndLogsNoSecret(t *testing.T) {
	text, err := manifests.Render("audit-policy.yaml.tmpl", nil)
	if err != nil {
		t.Fatal(err)
	}
	var policy AuditPolicy
	if err := yaml.UnmarshalStrict(text, &policy); err != nil {
		t.Fatal(err)
	}
	if _, found := policy.RuleThatLogsSecrets(); found || len(policy.Problems()) > 0 {
		t.Errorf("logs secrets: %t; problems: %v", found, policy.Problems())
	}
}

func FuzzFiles(f *testing.F) {
	f.Add("rules: [{level: Request, resources: [{}]}]")
	f.Add("jwt: [{issuer: {url: '%'}}]\nauthorizers: [{type: Webhook}]\nplugins: [{}]")
	f.Fuzz(func(t *testing.T, text string) {
		for _, file := range []File{&AuditPolicy{}, &Authentication{}, &Authorization{}, &Admission{}} {
			if yaml.Unmarshal([]byte(text), file) != nil || len(file.Problems()) > 0 {
				continue
			}
			for _, path := range file.Reads() {
				if path == "" {
					t.Errorf("a valid %T reads a file with no name", file)
				}
			}
		}
	})
}
