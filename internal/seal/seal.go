// Package seal encrypts and decrypts kits, CA keys and backups with age.
package seal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"filippo.io/age"
)

const magic = "age-encryption.org/"

// Keys opens sealed files. The zero value opens only plain ones.
type Keys struct {
	// Passphrase is called only when a file needs one.
	Passphrase func() (string, error)
	// IdentityFile holds age private keys, and is used in place of a passphrase.
	IdentityFile string
}

// Sealed reports whether data starts as an encrypted file does.
func Sealed(data []byte) bool { return bytes.HasPrefix(data, []byte(magic)) }

// Recipients parses age public keys.
func Recipients(keys []string) ([]age.Recipient, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	parsed, err := age.ParseRecipients(strings.NewReader(strings.Join(keys, "\n")))
	if err != nil { // The text is not repeated: it may be a private key.
		return nil, errors.New("a recipient is not an age public key, which starts with age1")
	}
	return parsed, nil
}

// ToPassphrase returns the recipient that the passphrase opens.
func (k Keys) ToPassphrase() ([]age.Recipient, error) {
	passphrase, err := k.passphrase()
	if err != nil {
		return nil, err
	}
	r, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return nil, err
	}
	r.SetWorkFactor(16) // 64 MiB. age's default takes 256 MiB, and a second for each kit.
	return []age.Recipient{r}, nil
}

func (k Keys) passphrase() (string, error) {
	if k.Passphrase == nil {
		return "", errors.New("a passphrase is needed")
	}
	return k.Passphrase()
}

// Write has fill write to w, encrypted if there are recipients.
func Write(w io.Writer, to []age.Recipient, fill func(io.Writer) error) error {
	if len(to) == 0 {
		return fill(w)
	}
	sealed, err := age.Encrypt(w, to...)
	if err != nil {
		return err
	}
	if err := fill(sealed); err != nil {
		return err
	}
	return sealed.Close()
}

// Open returns r's plain text, whether or not it is encrypted.
func (k Keys) Open(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	if start, _ := buffered.Peek(len(magic)); !Sealed(start) {
		return buffered, nil
	}
	identities, err := k.identities()
	if err != nil {
		return nil, fmt.Errorf("it is encrypted: %w", err)
	}
	plain, err := age.Decrypt(buffered, identities...)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, errors.New("it is encrypted, and the passphrase or identity is wrong")
	}
	return plain, err
}

func (k Keys) identities() ([]age.Identity, error) {
	if k.IdentityFile != "" {
		data, err := os.ReadFile(k.IdentityFile)
		if err != nil {
			return nil, err
		}
		return age.ParseIdentities(bytes.NewReader(data))
	}
	passphrase, err := k.passphrase()
	if err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(passphrase)
	return []age.Identity{identity}, err
}
