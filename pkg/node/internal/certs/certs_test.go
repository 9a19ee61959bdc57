package certs

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

const day = 24 * time.Hour

var sampleLeaf = kit.Leaf{Name: "leaf", Authority: "ca", Request: pki.Request{Name: "n"}}

func kitOffering(ca pki.Authority, offered pki.Pair) *kit.Kit {
	return &kit.Kit{
		Cluster: &cluster.Cluster{Certificates: cluster.Certificates{Validity: "1h"}},
		Files:   filetar.Files{"ca.crt": ca.Cert, "ca.key": ca.Key, "leaf.crt": offered.Cert, "leaf.key": offered.Key},
	}
}

func TestALeafIsKeptThenTakenThenIssued(t *testing.T) {
	signing := must(pki.NewAuthority("ca"))
	trusting := pki.Authority{Cert: signing.Cert}
	pairs := map[string]pki.Pair{
		"none":    {},
		"expired": must(signing.Issue(sampleLeaf.Request, -time.Hour)),
		"old":     must(signing.Issue(sampleLeaf.Request, time.Hour)),
		"fresh":   must(signing.Issue(sampleLeaf.Request, 2*time.Hour)),
		"foreign": must(must(pki.NewAuthority("ca")).Issue(sampleLeaf.Request, day)),
	}
	for i, c := range []struct {
		installed, offered string
		ca                 pki.Authority
		renew              bool
		want               string
	}{
		{"old", "fresh", signing, false, "old"},
		{"none", "fresh", signing, false, "fresh"},
		{"expired", "expired", signing, false, "issued"},
		{"old", "fresh", signing, true, "issued"},
		{"old", "fresh", trusting, true, "fresh"},
		{"fresh", "old", trusting, true, "fresh"},
		{"foreign", "old", trusting, false, "old"},
		{"expired", "expired", trusting, false, "none"},
	} {
		chosen, kept, err := chooseLeaf(kitOffering(c.ca, pairs[c.offered]), sampleLeaf, pairs[c.installed], c.renew)
		got := "issued"
		for name, known := range pairs {
			if bytes.Equal(known.Cert, chosen.Cert) {
				got = name
			}
		}
		if got != c.want || kept != (got == c.installed) || (err != nil) != (got == "none") {
			t.Errorf("case %d: got %s, kept %t and %v; want %s", i, got, kept, err, c.want)
		}
	}
}

type stubFiles struct {
	disk.FS
	content map[string][]byte
}

func (f stubFiles) ReadFile(path string) ([]byte, error) { return f.content[path], nil }

func (f stubFiles) install(c Credentials) {
	for _, file := range c.Files {
		f.content[file.Path] = file.Data
	}
}

// authority makes a CA that was valid long ago, and stays so for some time.
func authority(left time.Duration) pki.Authority {
	ca := must(pki.NewAuthority("ca"))
	signer := must(tls.X509KeyPair(ca.Cert, ca.Key))
	template := signer.Leaf
	template.NotBefore = time.Now().Add(-1000 * day)
	template.NotAfter = time.Now().Add(left)
	der := must(x509.CreateCertificate(rand.Reader, template, template, template.PublicKey, signer.PrivateKey))
	ca.Cert = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return ca
}

// etcdNode has certificates that last 90 days.
func etcdNode(ca pki.Authority) desired.Node {
	self := cluster.Node{Name: "e1", Address: "10.0.0.1", Roles: []cluster.Role{cluster.Etcd}}
	c := &cluster.Cluster{Nodes: []cluster.Node{self}, Certificates: cluster.Certificates{Validity: "2160h"}}
	files := filetar.Files{kit.EtcdCA + ".crt": ca.Cert, kit.EtcdCA + ".key": ca.Key}
	return desired.Node{Node: config.Node{Cluster: c, Node: self}, Kit: &kit.Kit{Node: self, Cluster: c, Files: files}}
}

// installed gives a node certificates that have some time left, as far as its CA allows.
func installed(n desired.Node, left time.Duration) stubFiles {
	files := stubFiles{content: map[string][]byte{}}
	leaves := map[string]pki.Pair{}
	for _, leaf := range kit.Leaves(n.Cluster, n.Node.Node) {
		leaves[leaf.Name] = must(n.Kit.Authority(leaf.Authority).Issue(leaf.Request, left))
	}
	files.install(Credentials{Files: must(n.Node.Credentials(n.Kit, leaves))})
	return files
}

func TestARenewalIsDueOnceAndOnlyIfItGainsTime(t *testing.T) {
	for name, c := range map[string]struct {
		ca, leaf time.Duration
		want     bool
	}{
		"over a third is left":       {1000 * day, 31 * day, false},
		"under a third is left":      {1000 * day, 29 * day, true},
		"it has expired":             {1000 * day, -time.Hour, true},
		"it ends before its old CA":  {10 * day, 5 * day, true},
		"it ends with its CA anyway": {10 * day, 90 * day, false},
	} {
		t.Run(name, func(t *testing.T) {
			n := etcdNode(authority(c.ca))
			files := installed(n, c.leaf)
			expect.Equal(t, "due", c.want, Due(files, n))
			files.install(must(Choose(files, n, true)))
			expect.Equal(t, "due after a renewal", false, Due(files, n))
		})
	}
}

func TestAnExpiredCANamesItsReplacement(t *testing.T) {
	_, err := Choose(stubFiles{}, etcdNode(authority(-day)), false)
	expect.Error(t, err, "nodeinstall certs rotate-ca")
}

func TestOnlyAKitWithNoCAInCommonIsACutOver(t *testing.T) {
	old, next := authority(100*day), authority(1000*day)
	both := pki.Authority{Cert: slices.Concat(next.Cert, old.Cert), Key: next.Key}
	files := installed(etcdNode(old), 90*day)
	expect.Equal(t, "the same CA", false, must(Choose(files, etcdNode(old), false)).CutOver)
	expect.Equal(t, "both CAs", false, must(Choose(files, etcdNode(both), false)).CutOver)
	expect.Equal(t, "another CA", true, must(Choose(files, etcdNode(next), false)).CutOver)
}
