package packagetest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// Signer has a new OpenPGP key.
type Signer struct{ key *openpgp.Entity }

// NewSigner makes one.
func NewSigner() Signer {
	return Signer{must(openpgp.NewEntity("tests", "", "tests@example.com", &packet.Config{RSABits: 2048}))}
}

// Key returns the public key, armoured.
func (s Signer) Key() []byte {
	var text bytes.Buffer
	w := must(armor.Encode(&text, openpgp.PublicKeyType, nil))
	check(s.key.Serialize(w))
	check(w.Close())
	return append(text.Bytes(), '\n')
}

// Sign returns a detached signature, armoured.
func (s Signer) Sign(content []byte) []byte {
	var text bytes.Buffer
	check(openpgp.ArmoredDetachSign(&text, s.key, bytes.NewReader(content), nil))
	return append(text.Bytes(), '\n')
}

// APTRepository returns the files of a repository whose only suite is "./".
func (s Signer) APTRepository(packages ...Package) map[string][]byte {
	files := map[string][]byte{}
	var index []byte
	for _, p := range packages {
		name := p.Name + "_" + p.Version + "_" + cmp.Or(p.Architecture, "all") + ".deb"
		deb := p.Deb()
		files[name] = deb
		index = fmt.Appendf(index, "%sFilename: %s\nSize: %d\nSHA256: %x\n\n",
			p.control(), name, len(deb), sha256.Sum256(deb))
	}
	release := fmt.Appendf(nil, "Date: %s\nSHA256:\n %x %d Packages\n",
		time.Now().UTC().Format(time.RFC1123), sha256.Sum256(index), len(index))
	files["Packages"] = index
	files["Release"] = release
	files["Release.gpg"] = s.Sign(release)
	return files
}
