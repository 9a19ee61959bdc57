package redact

import (
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for _, text := range []string{
		"-----BEGIN EC PRIVATE KEY-----\nhunter2\n-----END EC PRIVATE KEY-----",
		"cut off: -----BEGIN PRIVATE KEY-----\nhunter2",
		"client-certificate-data: LS0tLS1CRUdJTihunter2",
		"eyJhbGciOi.hunter2.c2ln",
		"Authorization: Bearer hunter2hunter2",
		"https://me:hunter2@registry",
		`password = 'hunter2 and more'`,
		`{"client_secret":"hunter2"}`,
		"--oidc-token=hunter2 --v=2",
		"a known one: 0123456789hunter2",
	} {
		if got := string(Text([]byte(text), []byte("0123456789hunter2\n"))); strings.Contains(got, "hunter2") || strings.Contains(got, "more") {
			t.Errorf("%q became %q", text, got)
		}
	}
	const plain = "failed to list secrets for node cp1: https://10.0.0.1:6443/api sha256:abcd --client-cert-auth=true"
	if got := string(Text([]byte(plain))); got != plain {
		t.Errorf("got %q", got)
	}
}
