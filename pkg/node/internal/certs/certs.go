// Package certs decides which certificates a node keeps, takes from its kit or issues.
package certs

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// Group is the ledger's name for the keys and certificates.
const Group = "credentials"

// ReplaceCA is the way out for a CA that has expired, or soon will.
const ReplaceCA = "run `nodeinstall certs rotate-ca --site SITE --stage 3` where the site folder is, " +
	"then `nodeinstall certs rotate-ca --kit KITS` on every node"

// Installed reads a leaf from the host. What is unreadable comes back empty.
func Installed(files disk.FS, n desired.Node, name string) pki.Pair {
	file := n.LeafPath(name)
	data, _ := files.ReadFile(file)
	if strings.HasSuffix(file, ".conf") {
		p, _ := kube.EmbeddedPair(data)
		return p
	}
	if base, apart := strings.CutSuffix(file, ".crt"); apart {
		key, _ := files.ReadFile(base + ".key")
		return pki.Pair{Cert: data, Key: key}
	}
	return pki.Pair{Cert: data, Key: data}
}

// First returns the first certificate in data, or one whose times are zero.
func First(data []byte) *x509.Certificate {
	list, err := pki.ParseCerts(data)
	if err != nil {
		return &x509.Certificate{}
	}
	return list[0]
}

func expired(data []byte) bool {
	end := First(data).NotAfter
	return !end.IsZero() && time.Now().After(end)
}

// CAExpired reports whether any CA that signs for a kit has expired.
func CAExpired(k *kit.Kit) bool {
	return slices.ContainsFunc(kit.Authorities(), func(name string) bool { return expired(k.Authority(name).Cert) })
}

// TrustsInstalled reports whether a kit shares a certificate with each CA file that can be read on the host.
func TrustsInstalled(files disk.FS, k *kit.Kit) bool {
	for _, name := range kit.Authorities() {
		data, _ := files.ReadFile(config.PKI + name + ".crt")
		offered := k.Authority(name)
		if len(offered.Cert) == 0 || bytes.Equal(data, offered.Cert) {
			continue
		}
		installed, err := pki.ParseCerts(data)
		trusted, _ := pki.ParseCerts(offered.Cert)
		shared := func(cert *x509.Certificate) bool { return slices.ContainsFunc(trusted, cert.Equal) }
		if err == nil && !slices.ContainsFunc(installed, shared) {
			return false
		}
	}
	return true
}

// KubeletPair returns the kubelet's certificate if it is good, and otherwise the kit's.
func KubeletPair(files disk.FS, n desired.Node) pki.Pair {
	installed := Installed(files, n, kit.Kubelet)
	for _, leaf := range kit.Leaves(n.Cluster, n.Node.Node) {
		if leaf.Name == kit.Kubelet && n.Kit.Authority(leaf.Authority).Check(installed, leaf.Request) == nil {
			return installed
		}
	}
	return n.Kit.Pair(kit.Kubelet)
}

// Credentials are a node's keys and certificates as they should be.
type Credentials struct {
	Files []ledger.File
	// Seed gives the kubelet new certificates. It is empty while the kubelet's own are good.
	Seed []ledger.File
	// Expired is true if they replace a certificate that has expired.
	Expired bool
	// CutOver is true if the CAs have nothing in common with the installed ones.
	CutOver bool
}

// Choose returns a node's credentials. With renew, every certificate is replaced.
func Choose(files disk.FS, n desired.Node, renew bool) (c Credentials, err error) {
	if CAExpired(n.Kit) {
		return c, step.Advise(errors.New("the cluster's CA has expired, by this host's clock"), ReplaceCA)
	}
	c.CutOver = !TrustsInstalled(files, n.Kit)
	leaves := map[string]pki.Pair{}
	for _, leaf := range kit.Leaves(n.Cluster, n.Node.Node) {
		installed := Installed(files, n, leaf.Name)
		choose := chooseLeaf
		if leaf.Name == kit.KubeletServer {
			if !n.RenewsServingCertificate() {
				continue
			}
			choose = chooseServing
		}
		chosen, kept, err := choose(n.Kit, leaf, installed, renew)
		if err != nil {
			return Credentials{}, err
		}
		leaves[leaf.Name] = chosen
		switch {
		case kept:
		case isKubelets(leaf):
			c.Seed = append(c.Seed, n.KubeletSeed(leaf.Name, chosen)...)
		case expired(installed.Cert):
			c.Expired = true
		}
	}
	c.Files, err = n.Node.Credentials(n.Kit, leaves)
	ledger.InGroup(Group, c.Files...)
	return c, err
}

// chooseLeaf keeps the installed certificate while it serves, so that nothing
// restarts without need. Otherwise it takes the kit's, or issues one.
func chooseLeaf(k *kit.Kit, leaf kit.Leaf, installed pki.Pair, renew bool) (p pki.Pair, kept bool, err error) {
	ca := k.Authority(leaf.Authority)
	fault := ca.Check(installed, leaf.Request)
	serves := fault == nil
	if serves && !renew {
		return installed, true, nil
	}
	offered := k.Pair(leaf.Name)
	kitServes := ca.Check(offered, leaf.Request) == nil
	switch {
	case len(ca.Key) > 0 && (renew || !kitServes):
		p, err = ca.Renew(installed, leaf.Request, k.Cluster.Certificates.Lifetime())
		return p, false, err
	case kitServes && (!serves || First(offered.Cert).NotAfter.After(First(installed.Cert).NotAfter)):
		return offered, false, nil
	case serves:
		return installed, true, nil
	}
	return p, false, step.Advise(
		fmt.Errorf("the %s certificate %w, and this node has no CA key to issue one", leaf.Name, fault),
		"rerun `nodeinstall site create` for a fresh kit, then run `nodeinstall certs renew --kit KITS` here")
}

// Due reports whether any certificate has less than a third of its life left,
// and would gain by a renewal. None outlives its CA, so near that date a
// renewal would only restart the API server.
func Due(files disk.FS, n desired.Node) bool {
	for _, leaf := range kit.Leaves(n.Cluster, n.Node.Node) {
		end := First(Installed(files, n, leaf.Name).Cert).NotAfter
		limit := First(n.Kit.Authority(leaf.Authority).Cert).NotAfter
		// The kubelet renews its own, later in its life.
		if !isKubelets(leaf) && end.Before(limit) && time.Until(end) < n.Cluster.Certificates.Lifetime()/3 {
			return true
		}
	}
	return false
}
