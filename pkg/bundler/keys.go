package bundler

import (
	"fmt"
	"os"
	"strings"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/signing"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

// KeyPair names the files of a new key.
type KeyPair struct {
	Private string `json:"private"`
	Public  string `json:"public"`
}

// Keygen writes NAME.key and NAME.pub, and never replaces either. With a
// password, the private key is encrypted as cosign's are.
func Keygen(name string, password []byte) (*KeyPair, error) {
	name = strings.TrimSuffix(name, ".key")
	pair := &KeyPair{name + ".key", name + ".pub"}
	for _, path := range []string{pair.Private, pair.Public} {
		if _, err := os.Lstat(path); err == nil {
			return nil, fmt.Errorf("%s exists already; choose another name", path)
		}
	}
	private, public, err := signing.Generate(password)
	if err != nil {
		return nil, err
	}
	if err := atomicfile.Write(pair.Private, private, 0o600); err != nil {
		return nil, err
	}
	return pair, atomicfile.Write(pair.Public, public, 0o644)
}

// CheckSignature succeeds if the key in one of the files signed the bundle.
func CheckSignature(b *archive.Bundle, files ...string) error {
	var keys []string
	for _, file := range files {
		data, err := signing.ReadFile(file)
		if err == nil {
			_, err = signing.ParsePublic(data)
		}
		if err != nil {
			return fmt.Errorf("read key %s: %w", file, err)
		}
		keys = append(keys, string(data))
	}
	return b.CheckSignature(keys...)
}
