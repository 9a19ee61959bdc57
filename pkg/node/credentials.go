package node

import (
	"context"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// installedPair reads a leaf from the host. What is unreadable comes back empty.
func (m *machine) installedPair(name string) pki.Pair {
	path := m.node.LeafPath(name)
	data, _ := os.ReadFile(path)
	if strings.HasSuffix(path, ".conf") {
		p, _ := kube.EmbeddedPair(data)
		return p
	}
	if base, apart := strings.CutSuffix(path, ".crt"); apart {
		key, _ := os.ReadFile(base + ".key")
		return pki.Pair{Cert: data, Key: key}
	}
	return pki.Pair{Cert: data, Key: data}
}

// first returns the first certificate in data, or one that ended long ago.
func first(data []byte) *x509.Certificate {
	certs, err := pki.ParseCerts(data)
	if err != nil {
		return &x509.Certificate{}
	}
	return certs[0]
}

// chooseLeaf keeps the installed certificate while it serves, so that nothing
// restarts without need. Otherwise it takes the kit's, or issues one.
func chooseLeaf(k *kit.Kit, leaf kit.Leaf, installed pki.Pair, renew bool) (p pki.Pair, kept bool, err error) {
	ca, offered := k.Authority(leaf.Authority), k.Pair(leaf.Name)
	fault := ca.Check(installed, leaf.Request)
	canSign, kitServes := len(ca.Key) > 0, ca.Check(offered, leaf.Request) == nil
	switch {
	case fault == nil && !renew:
		return installed, true, nil
	case canSign && (renew || !kitServes):
		p, err = ca.Renew(installed, leaf.Request, k.Cluster.Certificates.Lifetime())
		return p, false, err
	case kitServes && (fault != nil || first(offered.Cert).NotAfter.After(first(installed.Cert).NotAfter)):
		return offered, false, nil
	case fault == nil:
		return installed, true, nil
	}
	return p, false, fmt.Errorf("the %s certificate %w, and this node has no CA key to issue one\nrerun `nodeinstall site create` for a fresh kit, then run `nodeinstall certs renew --kit KIT` here", leaf.Name, fault)
}

// credentials returns the step that installs the node's keys and certificates,
// and their files. With renew, every certificate is replaced.
func (m *machine) credentials(renew bool) (step.Step, []ledger.File) {
	const name = "write keys and certificates"
	leaves := map[string]pki.Pair{}
	var seed, files []ledger.File
	var err error
	for _, leaf := range kit.Leaves(m.node.Cluster, m.node.Node) {
		var kept bool
		if leaves[leaf.Name], kept, err = chooseLeaf(m.kit, leaf, m.installedPair(leaf.Name), renew); err != nil {
			break
		}
		if leaf.Name == kit.Kubelet && !kept {
			seed = m.node.KubeletSeed(leaves[leaf.Name])
		}
	}
	if err == nil {
		files, err = m.node.Credentials(m.kit, leaves)
	}
	if err != nil { // As a step, so that status can report it beside the rest.
		fail := func(context.Context) error { return err }
		return step.Step{Name: name, Phase: "host", Check: step.Unless(fail), Apply: fail}, nil
	}
	return step.Step{
		Name: name, Phase: "host",
		Check: func(ctx context.Context) []Change {
			return append(m.ledger.Diff(ctx, "credentials", files), m.ledger.Diff(ctx, "", seed)...)
		},
		Apply: func(ctx context.Context) error {
			defer m.disconnect()
			if err := m.write(ctx, "credentials", files...); err != nil {
				return err
			}
			return m.write(ctx, "", seed...)
		},
	}, files
}

// due reports whether less than a third of any certificate's life is left.
func (m *machine) due() bool {
	for _, leaf := range kit.Leaves(m.node.Cluster, m.node.Node) {
		// The kubelet renews its own, later in its life.
		if end := first(m.installedPair(leaf.Name).Cert).NotAfter; leaf.Name != kit.Kubelet && time.Until(end) < m.node.Cluster.Certificates.Lifetime()/3 {
			return true
		}
	}
	return false
}
