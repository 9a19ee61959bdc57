package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/gofrs/flock"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/balancer"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/probe"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	agentInterval = 3 * time.Second
	// agentRounds is how long the agent keeps its connection and what it read from disk.
	agentRounds = 20
)

// Serve runs one of the programs that a node starts itself: "balancer", "agent" or "probe".
func Serve(ctx context.Context, name string, log io.Writer) error {
	host.ReleaseProgram()
	switch name {
	case "balancer":
		return balancer.Serve(ctx, balancer.Options{Address: config.BalancerAddress, ConfigFile: config.BalancerConfig, HoldFile: holdFile}, ui.New(log))
	case "agent":
		return serveAgent(ctx, Options{Progress: log})
	case "probe":
		return probe.Serve(ctx)
	}
	return fmt.Errorf("there is no service %q", name)
}

// serveAgent keeps the service route, which network managers drop, and follows the cluster's members.
func serveAgent(ctx context.Context, opts Options) error {
	for last := ""; ctx.Err() == nil; {
		m, err := look(opts)
		if err != nil {
			return err
		}
		if err := m.requireKit(); err != nil {
			return err
		}
		for range agentRounds {
			err := m.serviceRoute().Add()
			_, _ = daemon.SdNotify(false, daemon.SdNotifyReady) // The kubelet starts after the route.
			if err = errors.Join(err, m.withAPI(m.agentRound)(ctx)); fmt.Sprint(err) != last && ctx.Err() == nil {
				if last = fmt.Sprint(err); err != nil {
					m.out.Linef("%v", err)
				}
			}
			select {
			case <-time.After(agentInterval):
			case <-ctx.Done():
			}
			if err != nil || ctx.Err() != nil { // The node's credentials may have changed.
				break
			}
		}
		m.close()
	}
	return nil
}

func (m *machine) agentRound(ctx context.Context, api *kube.Client) error {
	r, err := readRecord(ctx, api)
	if err == nil && m.node.Has(cluster.ControlPlane) {
		err = m.markNodes(ctx, api, "!"+markedLabel, false)
	}
	if err != nil || !m.behind(r) {
		return err
	}
	lock := flock.New(changeLock)
	defer lock.Close()
	if locked, err := lock.TryLock(); !locked {
		return err
	}
	fresh, err := look(m.opts)
	if err != nil {
		return err
	}
	defer fresh.close()
	if !fresh.state.Installed {
		return nil
	}
	if err := errors.Join(fresh.loadBundles(ctx), fresh.withAPI(fresh.follow)(ctx)); err != nil {
		return err
	}
	m.state = fresh.state
	return nil
}

func (m *machine) behind(r record) bool {
	return m.state.Following || r.Members.newerThan(m.state.Members) && r.Members.newerThan(membersOf(m.kit))
}

// follow changes what depends on the cluster's members, and nothing else.
func (m *machine) follow(ctx context.Context, api *kube.Client) error {
	r, err := readRecord(ctx, api)
	if err != nil || !m.behind(r) {
		return err
	}
	if m.isServer() && !slices.ContainsFunc(r.Members.Servers, named(m.node.Name)) {
		return errors.New("this node was removed from the cluster; run `nodeinstall reset`")
	}
	m.state.Members, m.state.Following = r.Members, true
	m.use(m.kit)
	steps := []step.Step{m.saveStep("host"), m.hostsStep(), m.balancerStep()}
	if m.node.Has(cluster.ControlPlane) {
		keys, credentials := m.credentials(false)
		kubeadm, err := m.kubeadmStep()
		if err != nil {
			return err
		}
		steps = append(steps, keys, kubeadm, staticPod{m, config.APIServer, credentials}.step())
	}
	if err := m.run.Run(ctx, steps...); err != nil {
		return err
	}
	m.state.Following = false
	return m.save()
}
