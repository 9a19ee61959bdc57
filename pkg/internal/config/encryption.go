package config

import (
	"fmt"
	"regexp"

	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

const encryptionHead = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
`

// encryption has the API server write with the ring's first key, and read with all.
func encryption(ring kit.Keyring) []byte {
	text := []byte(encryptionHead)
	for _, key := range ring.Keys {
		text = fmt.Appendf(text, "      - %s: {keys: [{name: %s, secret: %q}]}\n", key.Cipher, key.Name, key.Secret)
	}
	return append(text, "      - identity: {}\n"...)
}

var installedKey = regexp.MustCompile(`\[\{name: ([a-z0-9-]+), secret: `)

// InstalledKeys names the keys for secrets that a host's API server has, for a node whose kit is lost.
func InstalledKeys(read func(path string) ([]byte, error)) (names []string) {
	text, _ := read(encryptionConfig) // Without the file, it has none.
	for _, match := range installedKey.FindAllSubmatch(text, -1) {
		names = append(names, string(match[1]))
	}
	return names
}
