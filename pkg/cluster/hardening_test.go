package cluster

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"
)

const (
	policyHeader = "apiVersion: audit.k8s.io/v1\nkind: Policy\n"
	configHeader = "apiVersion: apiserver.config.k8s.io/v1\nkind: "
	signIn       = configHeader + `AuthenticationConfiguration
jwt:
  - issuer: {url: "https://id.example.com", audiences: [kubernetes]}
    claimMappings: {username: {claim: email, prefix: ""}}
`
	ownAuthorizers = configHeader + "AuthorizationConfiguration\nauthorizers:\n" +
		"  - {type: Node, name: node}\n  - {type: RBAC, name: rbac}\n"
	webhookAuthorizer = `  - type: Webhook
    name: site
    webhook:
      timeout: 3s
      subjectAccessReviewVersion: v1
      failurePolicy: Deny
      connectionInfo: {type: KubeConfigFile, kubeConfigFile: /etc/site/hook.conf}
`
)

func TestLoadRefusesWrongHardeningSettings(t *testing.T) {
	const (
		audit, authn = "api: {audit: {policy: f}}", "api: {authentication: f}"
		authz, admit = "api: {authorization: f}", "api: {admission: f}"
		admission    = configHeader + "AdmissionConfiguration\nplugins: "
	)
	for _, test := range []struct{ settings, file, want string }{
		{"profile: cys", "", `unknown profile "cys"; did you mean "cis"?`},
		{"api: {podSecurity: strict}", "", `unknown level "strict"`},
		{"api: {audit: {policy: absent}}", "", "absent: no such file"},
		{audit, "", "f: the file is empty"},
		{audit, "- a\n", "expected fields"},
		{audit, policyHeader + "rules: []\nrules: []\n", "given twice"},
		{audit, policyHeader, "it has no rules"},
		{audit, signIn, `kind is "AuthenticationConfiguration", and must be Policy`},
		{audit, policyHeader + "rules: [{level: metadata}]", `:6: api.audit.policy: rules[0].level is "metadata"`},
		{audit, policyHeader + "rules: [{level: None, verb: [get]}]", `did you mean "verbs"?`},
		{audit + "\nprofile: cis", policyHeader + "rules: [{level: Request}]", "rules[0] would write secrets"},
		{authn, strings.Replace(signIn, "https", "http", 1), "jwt[0].issuer.url must be an https:// URL"},
		{authn, strings.Replace(signIn, `, prefix: ""`, "", 1), "needs a prefix"},
		{authn, strings.Replace(signIn, "audiences", "certificateAuthority: ca.pem, audiences", 1), "not a file's name"},
		{authn, signIn + "anonymous: {enabled: false}", "must be enabled for /livez and /readyz"},
		{"api: {authentication: f, extraArgs: {oidc-client-id: x}}", signIn, "put it in api.authentication"},
		{authz, strings.Replace(ownAuthorizers, "type: Node", "type: ABAC", 1), "has none of type Node"},
		{authz, ownAuthorizers + webhookAuthorizer, "names the file /etc/site/hook.conf"},
		{authz, strings.Replace(ownAuthorizers, "name: rbac", "name: My_RBAC", 1), "only lower-case letters"},
		{authz, ownAuthorizers + "  - {type: RBAC, name: again}\n", "a second authorizer of type RBAC"},
		{authz, ownAuthorizers + "  - {type: ABAC, name: abac}\n", `authorizers[2].type is "ABAC"`},
		{admit, admission + "[{name: EventRateLimt, configuration: {kind: x}}]", `plugins[0].name is "EventRateLimt"`},
		{"api: {virtualIP: 224.0.0.1}", "", "which hosts cannot share"},
		{admit, admission + "[{name: EventRateLimit, path: limits.yaml}]", "or the absolute path of one"},
		{
			"api: {admission: f, podSecurity: baseline}",
			admission + "[{name: PodSecurity, configuration: {kind: x}}]", "keep one of them",
		},
		{"profile: cis\nkubeadm: {config: {scheduler: {extraArgs: []}}}", "", "move it to scheduler.extraArgs"},
		{"files: [{source: f, path: etc/x}]", "x", "not the absolute path"},
		{"files: [{source: f, path: /etc/x}]", "", "f is empty"},
		{"files: [{source: f, path: /etc/x, mode: 4755}]", "x", "not a mode such as 0644"},
		{"files: [{source: f, path: /etc/x, mode: rw}]", "x", "not a mode such as 0644"},
		{"files: [{source: f, path: /etc/site/../kubernetes/pki/ca.crt}]", "x", "manages /etc/kubernetes/pki/ca.crt"},
		{"files: [{source: f, path: /etc/kubernetes}]", "x", "manages /etc/kubernetes;"},
		{"files: [{source: f, path: /var/lib/etcd/member/x}]", "x", "manages /var/lib/etcd/member/x"},
		{"files: [{source: f, path: /etc/x}, {source: f, path: /etc/x/y}]", "x", "an earlier file at /etc/x"},
		{"files: [{source: f, path: /etc/x, readBy: [kublet]}]", "x", `did you mean "kubelet"?`},
		{"files: [{source: f, path: /etc/x}]", strings.Repeat("x", maxFiles+1), "pass the limit of 2 MiB"},
		{"firewall: {ports: [{port: 179}]}", "", "not a port such as 179/tcp"},
		{"firewall: {ports: [{port: 70000/tcp}]}", "", "not a port such as 179/tcp"},
		{"firewall: {ports: [{port: 90-80/udp}]}", "", "not a port such as 179/tcp"},
		{"network: {denyEgress: [10.1.1.1/8]}", "", "did you mean 10.0.0.0/8?"},
		{"network: {denyEgress: [10.244.3.0/24]}", "", "use a NetworkPolicy"},
		{"network: {denyEgress: [0.0.0.0/0]}\ndns: {upstreams: [192.0.2.53]}", "", "which CoreDNS must reach"},
		{"api: {virtualIP: 10.96.0.7}", "", "inside the cluster's own network"},
		{"api: {virtualIP: 192.0.2.1/24}", "", "with no prefix length"},
		{"api: {healthPort: 6443}", "", "uses the ports 6443 to 6446 itself"},
		{"api: {healthPort: 8080}\nmetrics: {port: 8080}", "", "is api.healthPort too"},
	} {
		_, err := load(t, test.settings, map[string]string{"f": test.file})
		if !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s\ngot  %.300v\nwant %s", test.settings, err, test.want)
		}
	}
}

func inUTF16(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

func TestTheAPIsFilesTravelTheSameHoweverTheyWereSaved(t *testing.T) {
	const settings = `profile: CIS
api: {audit: {}, authentication: f, authorization: g}
files: [{source: hook, path: /etc/site/hook.conf, mode: 640, roles: [Control-Plane]}]`
	saved := func(save func(string) string) *Cluster {
		files := map[string]string{"f": save(signIn), "g": save(ownAuthorizers + webhookAuthorizer), "hook": "\x00\xff\r\n"}
		return must(load(t, settings, files))
	}
	clean := saved(strings.Clone)
	onWindows := func(text string) string { return "\ufeff# Saved\r\n\r\n" + strings.ReplaceAll(text, "\n", "\r\n") }
	inKit := must(Parse("kit", must(clean.Marshal())))
	for _, other := range []*Cluster{saved(onWindows), saved(inUTF16), inKit} {
		if !reflect.DeepEqual(clean, other) {
			t.Errorf("got  %+v\nwant %+v", other, clean)
		}
	}
	if f := inKit.Files[0]; string(f.Data()) != "\x00\xff\r\n" || f.Permissions() != 0o640 || inKit.API.Audit == nil {
		t.Errorf("the kit has %+v", inKit)
	}
}
