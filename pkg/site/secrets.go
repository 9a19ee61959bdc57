package site

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

const (
	secretsFile = "authorities.tar"
	headerFile  = "site.json"
	clusterFile = "cluster.yaml"
)

// secrets is all that a site must keep. It is one file, so it changes at once;
// kits and the kubeconfig are derived from it.
type secrets struct {
	Format int      `json:"format"`
	Site   kit.Site `json:"site"`

	files     filetar.Files
	encrypted bool
}

func loadSecrets(dir string, keys seal.Keys) (*secrets, error) {
	path := find(dir, secretsFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s := &secrets{encrypted: seal.Sealed(data)}
	if err := s.read(data, keys); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return s, nil
}

func (s *secrets) read(data []byte, keys seal.Keys) error {
	plain, err := keys.Open(bytes.NewReader(data))
	if err != nil {
		return err
	}
	if s.files, err = filetar.Unpack(plain); err != nil {
		return err
	}
	if err := json.Unmarshal(s.files[headerFile], s); s.Format > kit.NewestFormat {
		return fmt.Errorf("its site format %d needs a newer nodeinstall; this one reads %d", s.Format, kit.NewestFormat)
	} else if err != nil || s.Format != kit.FormatOf(s.files) {
		return errors.New("it is not a site's file of authorities")
	}
	return kit.CheckKeyring(s.Site, s.files)
}

func (s *secrets) write(w io.Writer) (err error) {
	s.Format = kit.FormatOf(s.files)
	if s.files[headerFile], err = json.MarshalIndent(s, "", "  "); err != nil {
		return err
	}
	return s.files.Pack(w)
}

func newSecrets(c *cluster.Cluster) (*secrets, error) {
	s := &secrets{Site: kit.Site{ID: strings.ToLower(rand.Text()[:16])}, files: filetar.Files{}}
	// The founders never change: an etcd node that is not among them shows that the site has had a cluster.
	for _, n := range c.With(cluster.Etcd) {
		s.Site.Founders = append(s.Site.Founders, n.Name)
	}
	for _, name := range kit.Authorities() {
		ca, err := s.nextAuthority(c, name)
		if err != nil {
			return nil, err
		}
		s.setAuthority(name, ca)
	}
	first := newKey(kit.FirstKey, c)
	s.files[kit.EncryptionKey] = []byte(first.Secret)
	if first.Cipher != kit.DefaultCipher {
		s.setKeyring(kit.Keyring{Keys: []kit.Key{first}})
	}
	var err error
	s.files[kit.TokenKey], s.files[kit.TokenPublic], err = pki.NewTokenKey()
	return s, err
}

func (s *secrets) clone() *secrets {
	copied := *s
	copied.files = maps.Clone(s.files)
	return &copied
}

// cluster returns the recorded cluster. Kits are made from this one, as parsing
// takes private keys out of the fields for certificates.
func (s *secrets) cluster() (*cluster.Cluster, error) {
	return cluster.Parse(clusterFile, s.files[clusterFile])
}

// describe records the cluster, and counts a generation if it changed.
func (s *secrets) describe(c *cluster.Cluster) error {
	text, err := canonical(c)
	if err != nil {
		return err
	}
	var before []byte
	old, err := s.cluster()
	if err == nil {
		if old.Name != c.Name {
			return fmt.Errorf("this folder is the site of cluster %s, not %s; give each cluster a folder of its own",
				old.Name, c.Name)
		}
		before, _ = old.Marshal() // It was decoded from JSON values.
	}
	if !bytes.Equal(text, before) {
		s.Site.Generation++
	}
	s.files[clusterFile] = text
	return nil
}

// canonical returns a cluster as kits hold it, even if it was built in Go and never parsed.
func canonical(c *cluster.Cluster) ([]byte, error) {
	bare := *c
	bare.Certificates.Authorities = cluster.Authorities{}
	text, err := bare.Marshal()
	if err != nil {
		return nil, err
	}
	parsed, err := cluster.Parse(clusterFile, text)
	if err != nil {
		return nil, err
	}
	return parsed.Marshal()
}

func (s *secrets) authority(name string) pki.Authority {
	return (&kit.Kit{Files: s.files}).Authority(name)
}

func (s *secrets) setAuthority(name string, ca pki.Authority) {
	s.files[name+".crt"], s.files[name+".key"] = ca.Cert, ca.Key
}

func ownAuthority(c *cluster.Cluster, name string) cluster.Authority {
	own := c.Certificates.Authorities
	return map[string]cluster.Authority{kit.KubernetesCA: own.Kubernetes, kit.EtcdCA: own.Etcd, kit.FrontProxyCA: own.FrontProxy}[name]
}

// nextAuthority returns the CA that the cluster file names, or a new one.
func (s *secrets) nextAuthority(c *cluster.Cluster, name string) (pki.Authority, error) {
	if own := ownAuthority(c, name); own.Cert != "" {
		return pki.Adopt([]byte(own.Cert), []byte(own.Key))
	}
	// The site's ID in the subject lets a peer's message say whose CA it met.
	return pki.NewAuthority(fmt.Sprintf("%.24s %s %s-%d", c.Name, strings.ReplaceAll(name, "/", "-"), s.Site.ID, (s.Site.Epoch+2)/3))
}
