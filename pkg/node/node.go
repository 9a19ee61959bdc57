// Package node installs and looks after the host that it runs on. Every
// operation is a list of steps that check before they change, so each can be
// run dry, interrupted and run again.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/node/store"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// DefaultTimeout bounds each wait when Options do not.
const DefaultTimeout = 15 * time.Minute

const (
	home     = config.Home
	blobs    = store.Store(config.Blobs)
	platform = "linux/" + runtime.GOARCH

	// One user holds runLock, or is refused. A user or the agent holds changeLock, and the other waits.
	runLock    = "/run/kubeferry.lock"
	changeLock = "/run/kubeferry-change.lock"
)

// Options are common to the operations.
type Options struct {
	// Progress gets a line for each step and wait, unless it is nil.
	Progress io.Writer
	DryRun   bool
	// Timeout bounds each wait.
	Timeout time.Duration
	Network archive.Network
	// Kit is a kit, or a folder from which this host's is picked. Empty keeps the node's own.
	Kit string
	// Passphrase is called if a kit or a backup is encrypted.
	Passphrase func() (string, error)
	// Waive names preflight checks whose findings are accepted.
	Waive []string
	// Address is that of a single node that has no kit, if the host has several.
	Address string
}

// Change is one difference that a step found.
type Change = step.Change

// Phase is the time spent in a group of steps.
type Phase = step.Phase

// Result is what an operation changed, or in a dry run would change.
type Result struct {
	Node    string   `json:"node"`
	DryRun  bool     `json:"dryRun"`
	Changes []Change `json:"changes"`
	Phases  []Phase  `json:"phases"`
}

// machine is this host during one operation. Its state is what the node should
// become, and is saved before the steps that act on it.
type machine struct {
	opts   Options
	out    *ui.Printer
	run    *step.Runner
	ledger *ledger.Ledger
	units  systemd.Manager
	cri    *containerd.Client

	state state
	// kit is nil on a host that has never had one. node is its cluster, with any newer members.
	kit  *kit.Kit
	node config.Node
	// ownSite is a single node's new site folder, until it is saved.
	ownSite string

	source  *archive.Bundle
	bundles map[digest.Digest]*archive.Bundle

	mu         sync.Mutex
	apiClients map[string]*kube.Client
	etcdClient *etcd.Client
}

// look opens the host for reading.
func look(opts Options) (*machine, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("this command must run as root; use sudo")
	}
	m := blank(opts)
	return m, m.load()
}

func blank(opts Options) *machine {
	out := ui.New(opts.Progress)
	return &machine{
		opts: opts, out: out, run: &step.Runner{Out: out, DryRun: opts.DryRun, Timeout: cmp.Or(opts.Timeout, DefaultTimeout)},
		bundles: map[digest.Digest]*archive.Bundle{}, apiClients: map[string]*kube.Client{},
	}
}

// operate runs an operation that may change the host, alone.
func operate(ctx context.Context, opts Options, do func(*machine) error) (*Result, error) {
	var locks []*flock.Flock
	defer func() {
		for _, l := range locks {
			_ = l.Close()
		}
	}()
	if !opts.DryRun && os.Geteuid() == 0 {
		locks = []*flock.Flock{flock.New(runLock), flock.New(changeLock)}
		if locked, err := locks[0].TryLock(); !locked {
			return nil, cmp.Or(err, errors.New("another nodeinstall is changing this host; wait for it to end, or stop it"))
		}
		if locked, _ := locks[1].TryLock(); !locked {
			ui.New(opts.Progress).Linef("waiting for %s, which is following a change of the cluster's members", config.Agent)
			if _, err := locks[1].TryLockContext(ctx, 100*time.Millisecond); err != nil {
				return nil, err
			}
		}
	}
	m, err := look(opts)
	if err != nil {
		return nil, err
	}
	defer m.close()
	if err := do(m); err != nil {
		return nil, advise(ctx, err)
	}
	return &Result{m.node.Name, opts.DryRun, append([]Change{}, m.run.Changes...), append([]Phase{}, m.run.Phases...)}, nil
}

func (m *machine) close() {
	m.disconnect()
	m.units.Close()
	if m.cri != nil {
		m.cri.Close()
	}
	if m.ownSite != "" {
		_ = os.RemoveAll(m.ownSite)
	}
}

func (m *machine) requireKit() error {
	if m.kit == nil || m.state.Node == "" {
		return fmt.Errorf("this host is not a node; install it with `nodeinstall up BUNDLE`")
	}
	return nil
}
