package events

import (
	"context"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	// tokenFile names the token that the member's data was built with. It is not with the data, so it outlasts a loss.
	tokenFile = config.Home + "/events-token"
	// lockFile guards the member's data and the starts of its unit. The lock on the host would not do:
	// a command may hold that for hours, while the other members need this one for their quorum.
	lockFile = "/run/kubeferry-events.lock"
	seedFile = "/run/kubeferry-events-seed.db"

	quota int64 = component.EventsQuota
	// crashLimit is how many crashes show that another start is no use.
	crashLimit = 3
)

// look asks nothing of the cluster, so it leaves out whether the member serves.
func look(ctx context.Context, s *session.Session) (condition, error) {
	h := s.Host
	names, _ := h.Files.ReadDir(component.EventsLog(s.Kit.Cluster))
	database, _ := h.Files.Lstat(path.Join(component.EventsDir(s.Kit.Cluster), "member", "snap", "db"))
	unit, err := h.Units.State(ctx, config.EtcdEvents)
	return condition{
		token:    h.Text(tokenFile),
		hasLog:   slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ".wal") }),
		size:     database.Size,
		crashing: unit.Restarts >= crashLimit && strings.HasPrefix(unit.Sub, "auto-restart"),
	}, step.Unknown(err)
}

// examine returns the member's condition, and the record that follows from it.
func examine(ctx context.Context, s *session.Session, v *view) (condition, record, error) {
	self := s.Kit.Node
	c, err := look(ctx, s)
	c.serves = slices.Contains(v.Suspects, self.Name) && v.serves(ctx, self.Address) == nil // It matters for no other.
	return c, v.withMember(v.main, self.Name, self.Address).given(self.Name, c), err
}

var errNoMember = errors.New("this node is not a member of the main etcd just now")

// keep has the record list this node's member, and the member follow the record. The caller holds lockFile.
// A member that the record does not list is stopped, since the API servers would go on calling it.
func keep(ctx context.Context, s *session.Session) (*view, error) {
	if !etcdops.HasData(s) || etcdops.IsFenced(s) {
		return nil, errors.Join(errNoMember, halt(ctx, s.Host))
	}
	v, err := read(ctx, s)
	if err != nil {
		return nil, err
	}
	c, next, err := examine(ctx, s, v)
	if err != nil {
		return nil, err
	}
	if err := v.save(ctx, next); err != nil {
		return nil, err
	}
	switch {
	case !v.lists(s.Kit.Node.Name):
		return v, halt(ctx, s.Host)
	case c.token != v.token():
		return v, rebuild(ctx, s, v.record)
	}
	return v, nil
}

// rebuild starts the member on new data. The token comes after the data, so that an interrupted run is repeated.
func rebuild(ctx context.Context, s *session.Session, r record) error {
	h := s.Host
	self := s.Kit.Node
	var names, peers []string
	for _, m := range r.Members {
		names = append(names, m.Name)
		peers = append(peers, m.Name+"="+etcd.EventsPeerURL(m.Address))
	}
	s.Out.Linef("the events cluster starts empty, with %s", strings.Join(names, ", "))
	if err := Erase(ctx, h, s.Kit.Cluster); err != nil {
		return err
	}
	if err := disk.Write(h.Files, seedFile, seed(), 0o600); err != nil {
		return err
	}
	defer func() { _ = h.Files.RemoveAll(seedFile) }()
	_, err := h.Run(ctx, config.Bin+"etcdutl", "snapshot", "restore", seedFile,
		"--data-dir="+component.EventsDir(s.Kit.Cluster),
		"--name="+self.Name,
		"--initial-cluster="+strings.Join(peers, ","),
		"--initial-advertise-peer-urls="+etcd.EventsPeerURL(self.Address),
		"--initial-cluster-token="+r.token(),
		"--skip-hash-check=true",
		"--bump-revision="+strconv.FormatInt(r.Revision, 10),
		"--mark-compacted")
	if err != nil {
		return err
	}
	if err := disk.Write(h.Files, tokenFile, []byte(r.token()+"\n"), 0o600); err != nil {
		return err
	}
	return h.Units.Restart(ctx, config.EtcdEvents)
}

// halt does not let the member wait for its clients to leave, which the API servers never do.
func halt(ctx context.Context, h host.Host) error {
	unit, err := h.Units.State(ctx, config.EtcdEvents)
	if err != nil || unit.Active == "inactive" {
		return err
	}
	h.Units.Kill(ctx, config.EtcdEvents)
	return h.Units.Stop(ctx, config.EtcdEvents)
}

// HasData reports whether a host has anything that Erase would delete.
func HasData(h host.Host, c *cluster.Cluster) bool {
	return h.Exists(tokenFile) || h.Exists(component.EventsDir(c))
}

// Erase stops the host's events member, and deletes its data.
func Erase(ctx context.Context, h host.Host, c *cluster.Cluster) error {
	if err := halt(ctx, h); err != nil {
		return err
	}
	if err := h.Files.RemoveAll(component.EventsDir(c)); err != nil {
		return err
	}
	return h.Files.RemoveAll(tokenFile)
}

func withLock(ctx context.Context, s *session.Session, do func() error) error {
	unlock, err := disk.WaitForLock(ctx, s.Host.Files, lockFile)
	if err != nil {
		return err
	}
	defer unlock()
	return do()
}
