package fleet

import (
	"bytes"
	"crypto/rand"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/site"
)

// operationName is a command's words, which are the same after `nodeinstall` and after `nodeinstall fleet`.
type operationName string

const (
	opUp      operationName = "up"
	opUpgrade operationName = "upgrade"
	opAbort   operationName = "upgrade --abort"
	opReset   operationName = "reset"
)

// operation is a command that changes nodes, and the rules for running it on many.
type operation struct {
	name  operationName
	flags []string
	// bundle is sent to each node if it is not nil, and the node's kit if kits is true.
	bundle *archive.Bundle
	kits   bool
	// newCluster passes --new-cluster.
	newCluster bool

	// stop is sent after an interrupt, after a failure under allOrNone, and to a job that this one replaces.
	stop signal
	// replaces lists the running jobs that are stopped to make way. Any other is left alone.
	replaces []operationName
	// together starts no node until every node is prepared, or has failed.
	together bool
	// allOrNone is for nodes that wait for each other: after one failure none starts, and all are told to stop.
	allOrNone bool
}

// loadKit returns the node's decrypted kit, or nil if the operation sends none.
func (op operation) loadKit(r *remote) ([]byte, error) {
	if !op.kits {
		return nil, nil
	}
	file := site.KitFile(r.opts.Site, r.node.Name)
	k, err := kit.Load(file, seal.Keys{Passphrase: r.opts.Passphrase})
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	err = k.Write(&packed)
	return packed.Bytes(), err
}

// request words the operation for one node. --waive and --timeout are not in the fingerprint: they decide whether
// a command gets under way and how long it waits, not what it installs.
func (op operation) request(packedKit []byte) request {
	req := request{id: jobID(rand.Text()), name: op.name, args: strings.Fields(string(op.name))}
	inputs := string(op.name)
	if op.bundle != nil {
		req.needsInbox = true
		req.args = append(req.args, req.id.bundle())
		inputs += " " + op.bundle.Digest().String()
	}
	if op.kits {
		req.args = append(req.args, "--kit", req.id.kit())
		inputs += " " + digest.FromBytes(packedKit).String()
	}
	req.args = append(req.args, op.flags...)
	if op.newCluster {
		req.args = append(req.args, "--new-cluster")
		inputs += " --new-cluster"
	}
	req.fingerprint = digest.FromString(inputs).Encoded()
	return req
}
