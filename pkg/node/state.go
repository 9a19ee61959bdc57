package node

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/rollout"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

const (
	stateFormat = 1
	stateFile   = home + "/state.json"
	kitFile     = home + "/node.kit"
	siteDir     = home + "/site"
)

// state is what a node is meant to be. Bundles are named by their root digests.
type state struct {
	Format int `json:"format"`
	// Installed is true once `up` has finished.
	Installed bool `json:"installed"`

	// The bundles of the node's three parts differ only during an upgrade, to Target.
	Etcd         digest.Digest `json:"etcd,omitempty"`
	ControlPlane digest.Digest `json:"controlPlane,omitempty"`
	Node         digest.Digest `json:"node,omitempty"`
	Target       digest.Digest `json:"target,omitempty"`
	Previous     digest.Digest `json:"previous,omitempty"`
	// Apps are the application-only bundles, by name.
	Apps map[string]digest.Digest `json:"apps,omitempty"`
	// Pinned are the IDs of images that may still be pinned.
	Pinned []string `json:"pinned,omitempty"`

	Waived []string `json:"waived,omitempty"`
	// Members is the cluster's own list, if it is newer than the kit's.
	Members members `json:"members,omitzero"`
	// Following is true until the node's files agree with Members.
	Following bool           `json:"following,omitempty"`
	Report    rollout.Report `json:"report"`
	// Pods are the static pods that kubeadm made of the input with the digest PodsInput.
	Pods      map[string]string `json:"pods,omitempty"`
	PodsInput string            `json:"podsInput,omitempty"`
	// Restored is the cluster token of the last restore.
	Restored string `json:"restored,omitempty"`
}

func readState(path string) (state, error) {
	s := state{Format: stateFormat}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if s.Format > stateFormat {
		err = fmt.Errorf("its state format %d needs a newer nodeinstall; this one reads %d", s.Format, stateFormat)
	}
	if err != nil {
		return s, fmt.Errorf("read %s: %w", path, err)
	}
	return s, nil
}

func (m *machine) load() (err error) {
	if m.state, err = readState(stateFile); err != nil {
		return err
	}
	if m.ledger, err = ledger.Open(home); err != nil {
		return err
	}
	if host.Exists(kitFile) {
		k, err := kit.Load(kitFile, seal.Keys{})
		if err != nil {
			return err
		}
		m.use(k)
	}
	m.cri, err = containerd.New()
	return err
}

// records returns the node's own files as they should be, in the order in which they are written.
func (m *machine) records() ([]ledger.File, error) {
	var files []ledger.File
	if m.ownSite != "" {
		err := filepath.WalkDir(m.ownSite, func(path string, e fs.DirEntry, err error) error {
			if err == nil && !e.IsDir() {
				f := ledger.File{Path: siteDir + strings.TrimPrefix(path, m.ownSite)}
				f.Data, err = os.ReadFile(path)
				files = append(files, f)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if m.kit != nil {
		var packed bytes.Buffer
		if err := m.kit.Write(&packed); err != nil {
			return nil, err
		}
		files = append(files, ledger.File{Path: kitFile, Data: packed.Bytes()})
	}
	data, err := json.MarshalIndent(m.state, "", "  ")
	return append(files, ledger.File{Path: stateFile, Data: data}), err
}

func current(f ledger.File) bool {
	have, _ := os.ReadFile(f.Path)
	return bytes.Equal(have, f.Data)
}

func (m *machine) save() error {
	files, err := m.records()
	for _, f := range files {
		if err == nil && !current(f) && !m.opts.DryRun {
			atomicfile.Sweep(f.Path)
			err = errors.Join(os.MkdirAll(filepath.Dir(f.Path), 0o700), atomicfile.Write(f.Path, f.Data, 0o600))
		}
	}
	return err
}

func (m *machine) saveStep(phase string) step.Step {
	return step.Step{
		Name: "record the node's state", Phase: phase,
		Check: step.Unless(func(context.Context) error {
			files, err := m.records()
			for _, f := range files {
				if !current(f) {
					return fmt.Errorf("%s is out of date", f.Path)
				}
			}
			return err
		}),
		Apply: func(context.Context) error { return m.save() },
	}
}

// advise adds the next move to failures that can strike any step.
func advise(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted; run the same command again to go on")
	case errors.Is(err, syscall.ENOSPC) || strings.Contains(err.Error(), syscall.ENOSPC.Error()):
		return fmt.Errorf("%w\nthe disk is full; free some space and run the same command again", err)
	}
	return err
}
