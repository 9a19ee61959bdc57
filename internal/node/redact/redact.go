// Package redact removes secrets from text that will leave the site.
package redact

import (
	"bytes"
	"regexp"
)

const mark = "[removed]"

var patterns = []struct {
	find    *regexp.Regexp
	replace string
}{
	{regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)`), mark},
	{regexp.MustCompile(`LS0tLS1CRUdJTi[A-Za-z0-9+/=]+`), mark},                     // any PEM, in base64
	{regexp.MustCompile(`eyJ[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+\.[A-Za-z0-9_-]*`), mark}, // a JWT
	{regexp.MustCompile(`AGE-SECRET-KEY-[A-Z0-9-]+`), mark},
	{regexp.MustCompile(`(Authorization = ['"]Basic) [^'"]+`), "$1 " + mark}, // in hosts.toml, however short
	{regexp.MustCompile(`(?m)^([ \t-]*password: ).+`), "${1}" + mark},        // in YAML, where it may have spaces
	{regexp.MustCompile(`(?i)\b(bearer|basic) [A-Za-z0-9._~+/=-]{8,}`), "$1 " + mark},
	{regexp.MustCompile(`(://[^/\s:@]*):[^/\s@]+@`), "$1:" + mark + "@"},
	{regexp.MustCompile(`(?i)((?:password|passwd|passphrase|secret|token|auth|credentials?|api[-_]?key|key-data)` +
		`\\?["']?[ \t]*[:=][ \t]*)(?:"(?:[^"\\\n]|\\.)*"|"[^"\n]*"|'[^'\n]*'|[^\s,}]+)`), "${1}" + mark},
}

// isSwitch matches a flag such as --client-cert-auth=true, which only looks like a secret.
var isSwitch = regexp.MustCompile(`^\w+=(true|false)$`)

// Text removes the known secrets from text, and whatever looks like one.
func Text(text []byte, known ...[]byte) []byte {
	for _, secret := range known {
		for line := range bytes.Lines(secret) { // A log may hold part of a key, or hold it with its line ends escaped.
			if line = bytes.TrimSpace(line); len(line) >= 16 && !bytes.HasPrefix(line, []byte("-----")) {
				text = bytes.ReplaceAll(text, line, []byte(mark))
			}
		}
	}
	for _, p := range patterns {
		text = p.find.ReplaceAllFunc(text, func(match []byte) []byte {
			if isSwitch.Match(match) {
				return match
			}
			return p.find.ReplaceAll(match, []byte(p.replace))
		})
	}
	return text
}
