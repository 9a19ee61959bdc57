package node

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/health"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/support"
)

// Status is a node's condition.
type Status struct {
	Node       string         `json:"node"`
	Cluster    string         `json:"cluster"`
	Roles      []cluster.Role `json:"roles"`
	Bundle     string         `json:"bundle"`
	Digest     string         `json:"digest"`
	Kubernetes string         `json:"kubernetes"`
	// Kubeferry is the version that built the bundle, and Etcd is empty on a node that does not run it.
	Kubeferry string `json:"kubeferry"`
	Etcd      string `json:"etcd,omitempty"`
	// Extras are the bundle's.
	Extras []string `json:"extras,omitempty"`
	// Generation is that of the kit.
	Generation   int           `json:"generation"`
	Applications []Application `json:"applications"`
	// LastBackup is when the newest backup in an etcd member's folder was taken.
	LastBackup time.Time `json:"lastBackup,omitzero"`
	// Unfinished is "install", "upgrade" or "settings change" if one was begun and not completed.
	Unfinished string `json:"unfinished,omitempty"`
	// Rotation is 1 or 2 after that stage of a CA rotation, until stage 3 ends it.
	Rotation int `json:"rotation,omitempty"`
	// Drift is how programs, units, settings, images and objects differ from the bundle and the kit.
	Drift []Change `json:"drift"`
	// Health is what should run or answer, and does not.
	Health []Change `json:"health"`
	// Unknown is what could not be found out.
	Unknown      []Change      `json:"unknown"`
	Certificates []Certificate `json:"certificates"`
	// Notes are worth knowing, and do not count against OK.
	Notes []string `json:"notes,omitempty"`
	// Next says what to do, one thing to a line, unless all is well.
	Next string `json:"next,omitempty"`
}

// OK reports whether nothing is wrong, and nothing is unknown.
func (s *Status) OK() bool {
	return len(s.Drift)+len(s.Health)+len(s.Unknown) == 0 && s.Unfinished == ""
}

// Inspect hashes all that was installed and compares it with the bundle. It changes nothing.
func Inspect(ctx context.Context) (*Status, error) { return inspect(ctx, host.Local()) }

func inspect(ctx context.Context, h host.Host) (*Status, error) {
	return withSession(ctx, h, Options{DryRun: true}, func(s *session.Session) (*Status, error) {
		return statusOf(ctx, s)
	})
}

func statusOf(ctx context.Context, s *session.Session) (*Status, error) {
	if err := s.Require(); err != nil {
		return nil, err
	}
	if err := s.LoadBundles(ctx); err != nil {
		return nil, err
	}
	condition, err := health.Inspect(ctx, s)
	if err != nil {
		return nil, err
	}
	contents := s.Bundles.Contents(s.State.Node)
	status := &Status{
		Node:         s.Kit.Node.Name,
		Cluster:      s.Kit.Cluster.Name,
		Roles:        s.Kit.Node.Roles,
		Bundle:       contents.Name,
		Digest:       s.State.Node.String(),
		Kubernetes:   contents.Kubernetes,
		Kubeferry:    contents.Kubeferry,
		Extras:       contents.Extras,
		Generation:   s.Own.Site.Generation,
		Applications: applicationsOf(s),
		Notes:        condition.Notes,
		Unfinished:   condition.Unfinished,
		Rotation:     s.Kit.Site.Stage(),
		Drift:        condition.Drift,
		Health:       condition.Health,
		Unknown:      condition.Unknown,
		Certificates: certificatesOf(s),
		Next:         condition.Next,
	}
	if s.Kit.Node.Has(cluster.Etcd) {
		status.Etcd = s.Node().EtcdVersion
		status.LastBackup = etcdops.LastBackup(s)
	}
	return status, nil
}

// DefaultCheckTimeout is how long Check gives a test to pass when Options do not.
const DefaultCheckTimeout = time.Minute

// Test is one result of Check. It passed if Error is empty.
type Test struct {
	Name  string `json:"name"`
	Error string `json:"error,omitempty"`
}

// Check tests what this node's credentials can reach: from a control plane, every
// API server and etcd member, etcd's data, the nodes, DNS, traffic between pods, policies and extras.
func Check(ctx context.Context, opts Options) ([]Test, error) { return check(ctx, host.Local(), opts) }

func check(ctx context.Context, h host.Host, opts Options) ([]Test, error) {
	opts.defaultTimeout = DefaultCheckTimeout
	return withSession(ctx, h, opts, func(s *session.Session) (tests []Test, err error) {
		if err := openNode(ctx, s, Options{}); err != nil {
			return nil, err
		}
		for _, t := range health.Check(ctx, s) {
			tests = append(tests, Test(t))
		}
		return tests, context.Cause(ctx)
	})
}

// Support writes a tar.gz of this node's logs, state and versions, with secrets
// removed. It takes no key file, no kubeconfig and no log of an application.
func Support(ctx context.Context, w io.Writer) error { return writeSupport(ctx, host.Local(), w) }

func writeSupport(ctx context.Context, h host.Host, w io.Writer) error {
	defer h.Close()
	s, err := session.Open(ctx, h, Options{DryRun: true}.session())
	if errors.Is(err, session.ErrNotRoot) {
		return err
	}
	defer s.Close()
	var status *Status
	if err == nil {
		status, err = statusOf(ctx, s)
	}
	text, _ := json.MarshalIndent(status, "", "  ")
	if err != nil {
		text = []byte(err.Error())
	}
	return support.Write(ctx, s, text, w)
}
