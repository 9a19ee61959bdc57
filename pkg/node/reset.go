package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/firewall"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// Reset undoes what was installed on this host, and nothing else. etcd's data
// is moved aside; logs and backups stay. The cluster is not told: see Remove.
func Reset(ctx context.Context, opts Options) (*Result, error) {
	return operate(ctx, opts, func(m *machine) error {
		if !host.Exists(home) {
			return nil
		}
		always := func(name string, apply func(context.Context) error) step.Step {
			return step.Step{Name: name, Phase: "reset", Apply: apply}
		}
		var steps []step.Step
		// A host whose install stopped early has units of that name only if they are someone else's.
		if len(m.ledger.Group(unitsGroup)) > 0 {
			steps = append(steps, always("stop the pods and services", m.stopAll))
			if m.node.Has(cluster.Etcd) {
				steps = append(steps, always("move etcd's data aside", func(context.Context) error { return m.moveEtcdAside() }))
			}
			if m.node.Kubernetes() {
				steps = append(steps, always("remove the pod network and its rules", m.clearNetwork))
			}
		}
		files := always("remove the files", m.removeFiles)
		files.Check = func(context.Context) []Change {
			changes := []Change{{What: "remove " + home}}
			for _, p := range slices.Concat(m.ledger.Group(""), m.ledger.Trees()) {
				changes = append(changes, Change{What: "undo " + p})
			}
			return changes
		}
		return m.run.Run(ctx, append(steps, always("restore the host's settings", m.restoreSettings), files)...)
	})
}

func (m *machine) stopAll(ctx context.Context) error {
	var units []string
	for _, p := range m.ledger.Group(unitsGroup) {
		units = append(units, path.Base(p))
	}
	stop := func(names ...string) (err error) {
		for _, unit := range names {
			err = errors.Join(err, m.units.Stop(ctx, unit))
		}
		return err
	}
	// containerd goes last, as it must take the pods down.
	if err := stop(slices.DeleteFunc(slices.Clone(units), func(unit string) bool { return unit == config.Containerd })...); err != nil || !m.node.Kubernetes() {
		return err
	}
	if m.cri.Ready(ctx) == nil {
		if err := m.cri.RemovePods(ctx, nil); err != nil {
			m.out.Linef("note: ending the pods by force: %v", err)
		}
	}
	scopes, err := m.units.Active(ctx, "cri-containerd-*.scope")
	for _, unit := range append(scopes, config.Containerd) { // Its shims outlive a plain stop.
		m.units.Kill(ctx, unit)
	}
	err = errors.Join(err, stop(config.Containerd, "kubepods.slice"))
	for _, unit := range units {
		m.units.Forget(ctx, unit)
	}
	return err
}

func (m *machine) clearNetwork(ctx context.Context) error {
	return errors.Join(host.RemovePodNetwork(m.node.Cluster.Network.Pods), firewall.Clear(ctx, strings.Fields(m.ledger.Before[beforeChains])))
}

func (m *machine) restoreSettings(ctx context.Context) error {
	if m.kit == nil {
		return nil
	}
	if m.node.Kubernetes() {
		m.serviceRoute().Remove()
	}
	err := writeHosts(ctx, nil)
	for key, value := range m.ledger.Before {
		if name, is := strings.CutPrefix(key, beforeSysctl); is && value != "" && host.Sysctl(name) != "" {
			err = errors.Join(err, host.SetSysctl(name, value))
		}
		if rule, is := strings.CutPrefix(key, beforeUFW); is && host.Find("ufw") != "" {
			err = errors.Join(err, firewall.DeleteFromUFW(ctx, rule))
		}
	}
	return err
}

func (m *machine) removeFiles(ctx context.Context) error {
	opened := len(m.ledger.Group("firewalld")) > 0
	if err := host.UnmountBelow(m.ledger.Trees()); err != nil {
		return fmt.Errorf("%w; no file was removed, as it could be on a volume", err)
	}
	if err := errors.Join(m.ledger.Undo(), m.units.Reload(ctx)); err != nil {
		return err
	}
	if opened && m.active(ctx, firewalld) {
		if err := firewall.ReloadFirewalld(ctx); err != nil {
			return err
		}
	}
	// The records go first, so that a reset cut short here is not taken for a node.
	return errors.Join(os.RemoveAll(holdFile), os.RemoveAll(stateFile), m.ledger.Discard(), os.RemoveAll(kitFile), os.RemoveAll(home))
}
