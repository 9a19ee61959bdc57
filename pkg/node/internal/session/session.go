// Package session is one operation's hold on a host: its records, its bundles and its connections.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/clients"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/exchange"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// DefaultTimeout bounds each wait of a command for one node.
const DefaultTimeout = 15 * time.Minute

// Options are those of every operation.
type Options struct {
	Progress io.Writer
	DryRun   bool
	// Timeout bounds each wait.
	Timeout time.Duration
	Slack   step.Slack
}

// Kit is a kit with the bytes that it came in. A node stores those, as an older
// agent would refuse the defaults that a newer installer fills in.
type Kit struct {
	*kit.Kit
	Raw []byte
}

// Session is a host during one operation. The packages above it hold the logic.
type Session struct {
	Host    host.Host
	Out     *ui.Printer
	Run     *step.Runner
	Ledger  *ledger.Ledger
	Bundles *bundles.Set
	Clients *clients.Pool
	// Peers asks the other nodes' bundle services. Like Clients, it is nil on a host that has no kit.
	Peers *exchange.Client

	waivedNow []string
	// stamps are those of the files that it was read from.
	stamps map[string]string

	State state.State
	// Kit is the one that the operation works towards, and Own the one that the
	// node stores. A new kit becomes its own only once it works, so going back
	// needs nothing but the node. Both are nil on a host that has no kit.
	Kit, Own *Kit
	// Lost names the records that are damaged beyond their spare copies.
	Lost Lost
	// NoQuorum fails the probes of the API at once. `status` sets it, as each would run into its time limit.
	NoQuorum bool
	// SiteFiles are a single node's new site folder, by their paths, until they are saved.
	SiteFiles map[string][]byte
}

// Blank returns a session that has read nothing of the host.
func Blank(h host.Host, opts Options) *Session {
	out := ui.New(opts.Progress)
	return &Session{
		Host:    h,
		Out:     out,
		Run:     &step.Runner{Out: out, DryRun: opts.DryRun, Timeout: opts.Timeout, Slack: opts.Slack},
		Ledger:  ledger.Empty(h.Files, config.Home),
		Bundles: bundles.New(h.Files),
	}
}

// Open reads a host's records. It works around damaged ones, and changes nothing.
func Open(ctx context.Context, h host.Host, opts Options) (*Session, error) {
	if !h.Kernel.Root() {
		return nil, ErrNotRoot
	}
	s := Blank(h, opts)
	s.Bundles.OS = h.OS()
	return s, s.load(ctx)
}

// ErrNotRoot is Open's error for any other user.
var ErrNotRoot = errors.New("this command must run as root; use sudo")

// Close drops the connections.
func (s *Session) Close() {
	if s.Clients != nil {
		s.Clients.Close()
	}
}

// Node describes what the node should be, by the session's kit and state as they are now.
func (s *Session) Node() desired.Node { return desired.New(s.Kit.Kit, &s.State, s.Bundles) }

// UseKit makes k the kit that the operation works towards.
func (s *Session) UseKit(k *Kit) {
	s.Kit = k
	s.Bundles.Roles = k.Node.Roles
	s.reconnect()
}

// UseMembers takes a newer list of the cluster's members.
func (s *Session) UseMembers(m membership.Members) {
	before := s.Node().Cluster.Nodes
	s.State.Members = m
	if !reflect.DeepEqual(before, s.Node().Cluster.Nodes) {
		s.State.Following = true
		s.reconnect()
	}
}

func (s *Session) reconnect() {
	s.Close()
	s.Clients = clients.New(s.Host, s.Node())
	s.Peers = exchange.New(s.Node(), s.Clients, s.Out)
	s.Bundles.Peers = s.Peers
}

// UseApplication puts an application-only bundle in the place of any that has its name.
func (s *Session) UseApplication(name string, root digest.Digest, onUse bool) {
	s.State.AddApp(name, root)
	s.State.PullOnUse(name, onUse)
	s.Bundles.OnUse = s.State.OnUse
}

// TriesKit reports whether the operation is changing an installed node's settings or CAs.
func (s *Session) TriesKit() bool { return s.Kit != s.Own }

// Waive accepts the findings of some preflight checks. The node remembers them for
// good, but for the check of packages, whose findings are about one bundle.
func (s *Session) Waive(checks []string) {
	s.waivedNow = checks
	s.State.Waive(slices.DeleteFunc(slices.Clone(checks), func(c string) bool { return c == preflight.PackagesCheck }))
}

// Waived lists the preflight checks whose findings the operation, the node or its kit accepts.
func (s *Session) Waived() []string {
	waived := slices.Concat(s.waivedNow, s.State.Waived)
	if s.Kit != nil {
		waived = append(waived, s.Kit.Cluster.Preflight.Waive...)
	}
	if s.Bundles.Source != nil && s.GoesWithoutPackages(s.Bundles.Source.Digest()) {
		waived = append(waived, preflight.PackagesCheck)
	}
	return waived
}

// GoesWithoutPackages reports whether a waiver has left out the packages of one of the node's bundles.
func (s *Session) GoesWithoutPackages(root digest.Digest) bool {
	return slices.Contains(s.State.WithoutPackages, s.Bundles.Release(root))
}

// Changing reports whether what the node is moving to has yet to prove that it works.
func (s *Session) Changing() bool { return s.TriesKit() || s.State.CanRollBack() }

// LoadBundles reads the descriptions of the bundles that the state names. An
// application, or a bundle that is only kept to go back to, must not stop other work.
func (s *Session) LoadBundles(ctx context.Context) error {
	st := &s.State
	for _, root := range st.Stored() {
		err := s.Bundles.Load(ctx, root)
		if err != nil && slices.Contains(st.InUse(), root) && s.Bundles.Recall(ctx, root) == nil {
			continue
		}
		switch source := s.Bundles.Source; {
		case err == nil || !slices.Contains([]digest.Digest{st.Target, st.Node, st.ControlPlane, st.Etcd}, root):
		case source != nil && s.Bundles.Release(source.Digest()).String() == st.Report.Target &&
			root == cmp.Or(st.Target, st.Node):
			st.Substitute(root, source.Digest()) // The lost one may have come as a delta.
		default:
			return step.Advise(err, "bring the bundle and run `nodeinstall repair BUNDLE`")
		}
	}
	return nil
}

// Require says why the host is not a node, or has none of the roles if any are given.
func (s *Session) Require(roles ...cluster.Role) error {
	switch {
	case s.State.Node == "" && s.Lost.State:
		return step.Advise(fmt.Errorf("%s is missing or damaged, and so is the node's copy of its bundle", StateFile),
			"run `nodeinstall up BUNDLE --kit KITS` with the cluster's bundle")
	case s.Kit == nil && s.Lost.Kit:
		return step.Advise(fmt.Errorf("%s is missing or damaged", KitFile),
			"run `nodeinstall repair --kit KITS`; if the site folder is lost, `nodeinstall site recover` rebuilds it")
	case s.Kit == nil || s.State.Node == "":
		return step.Advise(errors.New("this host is not a node"), "install it with `nodeinstall up BUNDLE --kit KITS`")
	case len(roles) == 0 || s.Kit.Node.Has(roles...):
		return nil
	}
	var others []string
	for _, n := range s.Node().Cluster.With(roles...) {
		others = append(others, n.Name)
	}
	kind := "a control plane"
	if roles[0] == cluster.Etcd {
		kind = "an etcd member"
	}
	return fmt.Errorf("%s is not %s; run this on %s", s.Kit.Node.Name, kind, strings.Join(others, " or "))
}

// RequireRecords refuses a host that has lost any.
func (s *Session) RequireRecords() error {
	if s.Lost != (Lost{}) {
		return cmp.Or(s.Require(), errors.New("this node's records are damaged; run `nodeinstall repair` first"))
	}
	return nil
}

// WithAPI makes a probe of a function that needs the API.
func (s *Session) WithAPI(do func(context.Context, kube.API) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if s.NoQuorum {
			return step.Unknown(errors.New("the API was not asked, because etcd has no quorum"))
		}
		api, err := s.Clients.API()
		if err != nil {
			return err
		}
		return do(ctx, api)
	}
}

// Defrag is the way out of a full etcd.
const Defrag = "run `nodeinstall etcd defrag` on an etcd member"

// WithEtcd makes a probe of a function that needs etcd.
func (s *Session) WithEtcd(do func(context.Context, etcd.Client) error) func(context.Context) error {
	return func(ctx context.Context) error {
		c, err := s.Clients.Etcd()
		if err != nil {
			return err
		}
		err = do(ctx, c)
		if errors.Is(err, etcd.ErrFull) {
			return step.Advise(err, Defrag)
		}
		return err
	}
}

// UntilAPI tries something with the API until it goes through.
func (s *Session) UntilAPI(ctx context.Context, what string, do func(context.Context, kube.API) error) error {
	return s.UntilAPIWithin(ctx, 0, what, do)
}

// UntilAPIWithin is UntilAPI with a limit of its own. Zero means the command's timeout.
func (s *Session) UntilAPIWithin(
	ctx context.Context, limit time.Duration, what string, do func(context.Context, kube.API) error,
) error {
	return s.Run.Until(ctx, step.Wait{For: what, Probe: s.WithAPI(do), Explain: s.Clients.ExplainAPI, Limit: limit})
}

// UntilEtcd tries something with etcd until it goes through.
func (s *Session) UntilEtcd(ctx context.Context, what string, do func(context.Context, etcd.Client) error) error {
	return s.Run.Until(ctx, step.Wait{For: what, Probe: s.WithEtcd(do), Explain: s.Clients.ExplainEtcd})
}
