package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/internal/signing"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Certificates configures what the site's CAs issue.
type Certificates struct {
	// Validity is a duration such as 8760h, the default.
	Validity string `json:"validity,omitempty"`
	// Authorities are the site's own CAs. Those left out are generated.
	Authorities Authorities `json:"authorities,omitzero"`
}

// Authorities are the three CAs of a cluster.
type Authorities struct {
	Kubernetes Authority `json:"kubernetes,omitzero"`
	Etcd       Authority `json:"etcd,omitzero"`
	FrontProxy Authority `json:"frontProxy,omitzero"`
}

// Authority is a CA. Like every PEM field, each may be written as a file's
// name or as PEM text, and is PEM text once parsed.
type Authority struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// Trust limits the bundles that nodes accept.
type Trust struct {
	// Keys are PEM public keys. With any, a bundle must be signed by one.
	Keys []string `json:"keys,omitempty"`
}

// Lifetime returns how long a newly issued certificate is valid.
func (c Certificates) Lifetime() time.Duration {
	d, _ := time.ParseDuration(c.Validity)
	return d
}

func (c *Cluster) validateTrust(doc *strictyaml.Document, dir string) {
	c.Certificates.Validity = cmp.Or(c.Certificates.Validity, "8760h")
	if c.Certificates.Lifetime() < time.Minute {
		doc.Addf("certificates.validity", "%q is not a duration of a minute or more, such as 8760h", c.Certificates.Validity)
	}
	own := &c.Certificates.Authorities
	for name, a := range map[string]*Authority{"kubernetes": &own.Kubernetes, "etcd": &own.Etcd, "frontProxy": &own.FrontProxy} {
		if *a != (Authority{}) {
			a.validate(doc, "certificates.authorities."+name, dir)
		}
	}
	if own.Kubernetes.Cert != "" && (own.Kubernetes.Cert == own.Etcd.Cert || own.Kubernetes.Cert == own.FrontProxy.Cert) {
		doc.Addf("certificates.authorities", "the kubernetes CA is also another one, so every node's certificate would open etcd or pass as the API's proxy; use a CA for each")
	}
	for i := range c.Trust.Keys {
		inlinePublic(doc, fmt.Sprintf("trust.keys[%d]", i), dir, &c.Trust.Keys[i], func(pem []byte) error {
			_, err := signing.ParsePublic(pem)
			return err
		})
	}
}

func (a *Authority) validate(doc *strictyaml.Document, field, dir string) {
	if inlinePublic(doc, field+".cert", dir, &a.Cert, checkCerts) {
		inline(doc, field+".key", dir, &a.Key, func(key []byte) error {
			_, err := pki.Adopt([]byte(a.Cert), key)
			if errors.Is(err, pki.ErrExpired) {
				return fmt.Errorf("%w; name a valid CA here, and if the site folder exists, "+
					"run `nodeinstall certs rotate-ca --site DIR --cluster FILE`", err)
			}
			return err
		})
	}
}

func checkCerts(pem []byte) error {
	_, err := pki.ParseCerts(pem)
	return err
}

// inlinePublic is inline for a certificate or a public key. Such a file often
// holds its private key too, and the text goes into every node's kit.
func inlinePublic(doc *strictyaml.Document, field, dir string, value *string, check func([]byte) error) bool {
	if !inline(doc, field, dir, value, check) {
		return false
	}
	*value = string(pki.WithoutPrivateKeys([]byte(*value)))
	return true
}

// inline replaces a file's name with its text, since a kit travels alone.
func inline(doc *strictyaml.Document, field, dir string, value *string, check func([]byte) error) bool {
	data, err := []byte(*value), error(nil)
	switch {
	case *value == "":
		doc.Addf(field, "missing")
		return false
	case !strings.Contains(*value, "-----BEGIN"):
		data, err = strictyaml.ReadFile(beside(dir, *value))
	}
	if err == nil {
		err = pki.CheckBlocks(data)
	}
	if err == nil {
		data = pki.Clean(data)
		err = check(data)
	}
	if err != nil {
		doc.Addf(field, "%v", err)
		return false
	}
	*value = string(data)
	return true
}
