package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

func (m *machine) etcdData() string { return filepath.Join(m.node.Cluster.Etcd.DataDir, "member") }

func (m *machine) hasEtcdData() bool { return host.Exists(filepath.Join(m.etcdData(), "wal")) }

func (m *machine) newcomer() etcd.Newcomer {
	n := etcd.Newcomer{Self: etcd.Peer{Name: m.node.Name, Address: m.node.Address}, Founder: slices.Contains(m.kit.Site.Founders, m.node.Name)}
	for _, other := range m.node.Cluster.With(cluster.Etcd) {
		n.Peers = append(n.Peers, etcd.Peer{Name: other.Name, Address: other.Address})
	}
	return n
}

// joinStep gives a member that has no data its place in the cluster.
func (m *machine) joinStep() step.Step {
	return step.Step{
		Name: "join etcd", Phase: "etcd",
		Check: step.Unless(func(context.Context) error {
			if !m.hasEtcdData() || !host.Exists(config.EtcdStart) {
				return errors.New("this node is not yet a member")
			}
			return nil
		}),
		Apply: func(ctx context.Context) error {
			identity, err := m.identity(kit.EtcdCA)
			// Left to restart by itself, it could take up a place that is being replaced.
			if err := errors.Join(err, m.units.Stop(ctx, config.Etcd)); err != nil {
				return err
			}
			n := m.newcomer()
			start := etcd.Found(n.Peers)
			if !m.hasEtcdData() {
				err = m.run.Until(ctx, step.Wait{For: "a place in etcd", Explain: m.explainEtcd, Probe: func(ctx context.Context) (err error) {
					start, err = n.Join(ctx, identity)
					return err
				}})
			}
			if err != nil {
				return err
			}
			return m.write(ctx, "", config.EtcdStartFile(start, m.kit.Site.ID))
		},
	}
}

// startEtcdStep restarts a running member only in its turn, and only if the quorum survives.
func (m *machine) startEtcdStep() step.Step {
	s := m.startStep("etcd", config.Etcd)
	s.Apply = func(ctx context.Context) error {
		if !m.active(ctx, config.Etcd) {
			return m.restart(ctx, config.Etcd)
		}
		return m.inTurn(ctx, "etcd", m.spareMember, func(protected bool) error {
			if err := m.restart(ctx, config.Etcd); err != nil || !protected {
				return err
			}
			return m.run.Until(ctx, m.quorum())
		})
	}
	return s
}

// spareMember says why the cluster cannot do without this member for a moment.
func (m *machine) spareMember(ctx context.Context, c *etcd.Client) error {
	healthy, sick, err := c.Voters(ctx)
	if err != nil || !slices.Contains(healthy, m.node.Address) {
		return err
	}
	total := len(healthy) + len(sick)
	others := slices.DeleteFunc(healthy, func(address string) bool { return address == m.node.Address })
	if total > 2 && len(others) <= total/2 { // With one or two members, no moment is better.
		return fmt.Errorf("a restart would lose etcd's quorum, as %s is down", strings.Join(sick, " and "))
	}
	if len(others) > 0 {
		c.HandOver(ctx, m.node.Address, others[0])
	}
	return nil
}

// inTurn runs a disruptive change while no other node runs one. With no
// quorum there is nothing to protect, and the change may be what restores it.
func (m *machine) inTurn(ctx context.Context, what string, safe func(context.Context, *etcd.Client) error, change func(protected bool) error) error {
	c, err := m.etcd()
	if err != nil {
		return err
	}
	if unhealthy := c.Healthy(ctx); unhealthy != nil && c.Healthy(ctx) != nil { // The second try rides out an election.
		return change(false)
	}
	var release func()
	err = m.run.Until(ctx, step.Wait{For: "a turn to restart " + what, Explain: m.explainEtcd, Probe: func(ctx context.Context) (err error) {
		if release, err = c.TryTurn(ctx); err == nil && safe != nil {
			if err = safe(ctx, c); err != nil {
				release()
			}
		}
		return err
	}})
	if err != nil {
		return err
	}
	defer release()
	return change(true)
}

func (m *machine) quorum() step.Wait {
	return m.watching(step.Wait{For: "etcd's quorum", Explain: m.explainEtcd, Probe: m.withEtcd(func(ctx context.Context, c *etcd.Client) error {
		if !m.node.Has(cluster.Etcd) {
			return c.Healthy(ctx)
		}
		err := c.HealthyAt(ctx, m.node.Address)
		if err != nil && strings.Contains(err.Error(), "learner") && !m.opts.DryRun {
			return errors.Join(errors.New("this member is still a learner"), c.Promote(ctx, m.node.Address))
		}
		return err
	})}, config.Etcd)
}

// peersStep warns of members that the quorum formed without. It changes nothing.
func (m *machine) peersStep() step.Step {
	return step.Step{Name: "look at etcd's members", Phase: "etcd", Background: true, Check: func(ctx context.Context) []Change {
		if !m.opts.DryRun {
			for line := range strings.Lines(m.explainEtcd(ctx)) {
				m.out.Linef("note: etcd has a quorum without %s", strings.TrimSpace(line))
			}
		}
		return nil
	}}
}

// moveEtcdAside keeps a member's data inside its data folder, which may be a
// mount of its own, with the kit whose key decrypts its secrets.
func (m *machine) moveEtcdAside() error {
	if !host.Exists(m.etcdData()) {
		return nil
	}
	aside, err := os.MkdirTemp(filepath.Dir(m.etcdData()), "aside-"+time.Now().UTC().Format(stampFormat)+"-")
	if err != nil {
		return err
	}
	if err := atomicfile.Fill(filepath.Join(aside, m.node.Name+".kit"), 0o600, m.kit.Write); err != nil {
		m.out.Linef("note: the kit could not be kept beside etcd's data: %v", err)
	}
	m.out.Linef("etcd's data is now in %s", aside)
	return errors.Join(os.Rename(m.etcdData(), filepath.Join(aside, "member")), atomicfile.SyncDir(filepath.Dir(aside)))
}

const stampFormat = "20060102T150405Z"
