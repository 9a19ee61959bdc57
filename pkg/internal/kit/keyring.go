package kit

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/kubeferry/kubeferry/internal/filetar"
)

const (
	// KeyringFile is in a site folder and its control planes' kits, unless FirstKey with DefaultCipher is the only key.
	KeyringFile = "keyring.json"
	// FirstKey names the key for secrets that a site is created with.
	FirstKey = "site"
	// DefaultCipher is the only one that a kit with no keyring can have.
	DefaultCipher = "secretbox"
	// KeySize is that of a key for secrets, in bytes.
	KeySize = 32
	// NewestFormat is that of a kit or a site with a keyring. An older installer would take its first key for FirstKey.
	NewestFormat = 2
)

// FormatOf returns the oldest format that can hold the files of a kit or a site.
func FormatOf(files filetar.Files) int {
	if _, has := files[KeyringFile]; has {
		return NewestFormat
	}
	return 1
}

// The stages of a key rotation that come between two of Settled, as KeyStage returns them.
const (
	AcceptBoth = iota + 1
	UseNew
)

// KeyStage says where a key rotation stands.
func (s Site) KeyStage() int { return s.KeyEpoch % 3 }

// KeyStageFolder is where a site folder keeps the control planes' kits of an epoch. Each rotation has
// its own, so that a control plane can always catch up, however far the folder is ahead.
func KeyStageFolder(epoch int) string {
	return fmt.Sprintf("rotation/keys-%d/stage-%d", (epoch+2)/3, StageNumber(epoch))
}

// Key is a key for secrets. Its name also stands for the token signing key that was made with it.
type Key struct {
	Name   string `json:"name"`
	Cipher string `json:"cipher"`
	// Secret is in base64.
	Secret string `json:"secret"`
}

// Keyring has every key for secrets that a site has had, so that the secrets in any backup can be read.
type Keyring struct {
	// Keys starts with the one in use. During a rotation, the second is the one that replaces it or that it replaces.
	Keys []Key `json:"keys"`
	// NextTokenKey signs from the stage UseNew, and is here during the stage before.
	NextTokenKey string `json:"nextTokenKey,omitempty"`
}

// Keyring returns a control plane's keys for secrets.
func (k *Kit) Keyring() Keyring {
	var ring Keyring
	if json.Unmarshal(k.Files[KeyringFile], &ring) != nil { // Read has refused a damaged one.
		return Keyring{Keys: []Key{{FirstKey, DefaultCipher, string(k.Files[EncryptionKey])}}}
	}
	return ring
}

// Names lists the keys, in their order.
func (r Keyring) Names() (names []string) {
	for _, key := range r.Keys {
		names = append(names, key.Name)
	}
	return names
}

// Lacks returns the first of some keys' names that the ring does not have, or "".
func (r Keyring) Lacks(names []string) string {
	own := r.Names()
	for _, name := range names {
		if !slices.Contains(own, name) {
			return name
		}
	}
	return ""
}

var (
	keyName       = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
	errBadKeyring = errors.New("its " + KeyringFile + " is damaged")
)

// CheckKeyring refuses the files of a site or a control plane whose keys do not fit the site's stage.
func CheckKeyring(site Site, files filetar.Files) error {
	data, has := files[KeyringFile]
	if !has && site.KeyEpoch == 0 {
		return nil
	}
	var ring Keyring
	if json.Unmarshal(data, &ring) != nil || site.KeyEpoch < 0 || len(ring.Keys) != 1+(site.KeyEpoch+2)/3 {
		return errBadKeyring
	}
	for _, key := range ring.Keys {
		secret, err := base64.StdEncoding.DecodeString(key.Secret)
		known := key.Cipher == DefaultCipher || key.Cipher == "aescbc"
		if err != nil || len(secret) != KeySize || !known || !keyName.MatchString(key.Name) {
			return errBadKeyring
		}
	}
	return nil
}
