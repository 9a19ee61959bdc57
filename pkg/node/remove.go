package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Remove takes another node, dead or alive, out of Kubernetes and etcd. It runs on a control plane.
func Remove(ctx context.Context, name string, opts Options) (*Result, error) {
	return operate(ctx, opts, func(m *machine) error {
		if err := errors.Join(m.requireControlPlane(), m.loadBundles(ctx)); err != nil {
			return err
		}
		r := removal{machine: m, name: strings.ToLower(name)}
		if err := r.check(ctx); err != nil {
			return err
		}
		err := m.run.Run(ctx,
			m.apiStep("drain "+r.name, r.drain),
			step.Step{Name: "take " + r.name + " out of etcd", Phase: "etcd", Check: step.Unless(m.withEtcd(r.gone)), Apply: func(ctx context.Context) error {
				return m.run.Until(ctx, step.Wait{For: "etcd to let it go", Explain: m.explainEtcd, Probe: m.withEtcd(r.leaveEtcd)})
			}},
			m.apiStep("delete node "+r.name, r.deleteNode),
			m.apiStep("tell the other nodes", r.unlist))
		if err != nil || opts.DryRun {
			return err
		}
		return m.withAPI(m.follow)(ctx)
	})
}

type removal struct {
	*machine
	name, address string
}

func (r *removal) member(list []etcd.Member) int {
	return slices.IndexFunc(list, func(m etcd.Member) bool { return m.Name == r.name || m.At(r.address) })
}

func (r *removal) check(ctx context.Context) error {
	if r.name == r.node.Name {
		return errors.New("a node cannot remove itself; run this on another control plane")
	}
	known := slices.Concat(r.node.Cluster.Nodes, r.kit.Cluster.Nodes)
	if i := slices.IndexFunc(known, named(r.name)); i >= 0 {
		r.address = known[i].Address
	}
	c, err := r.etcd()
	if err != nil {
		return err
	}
	list, err := c.Members(ctx)
	if err != nil {
		return fmt.Errorf("%w\nwithout a quorum, only `nodeinstall etcd restore` helps", err)
	}
	i := r.member(list)
	if i < 0 {
		return r.withAPI(func(ctx context.Context, api *kube.Client) error {
			_, err := api.Node(ctx, r.name)
			if !apierrors.IsNotFound(err) {
				return err
			} else if r.address == "" {
				return fmt.Errorf("the cluster has no node %q; `kubectl get nodes` lists them", r.name)
			}
			return nil
		})(ctx)
	}
	r.address = list[i].Address()
	healthy, sick, err := c.Voters(ctx)
	leaving := func(address string) bool { return address == r.address }
	healthy, sick = slices.DeleteFunc(healthy, leaving), slices.DeleteFunc(sick, leaving)
	if total := len(healthy) + len(sick); err == nil && len(healthy) <= total/2 {
		return fmt.Errorf("removing %s would break etcd's quorum: %d of the %d other members are healthy; nothing was changed\nfirst remove or mend those that are down: %v", r.name, len(healthy), total, sick)
	}
	return err
}

// drain moves a live node's pods. A dead node's go when it is deleted.
func (r *removal) drain(ctx context.Context, api *kube.Client, dry bool) error {
	node, err := api.Node(ctx, r.name)
	switch {
	case apierrors.IsNotFound(err) || err == nil && kube.NodeReady(node) != nil:
		return nil
	case err != nil:
		return err
	case dry:
		return fmt.Errorf("%s is running", r.name)
	}
	var cordon kube.NodePatch
	cordon.Spec.Unschedulable = new(true)
	if err := api.PatchNode(ctx, r.name, cordon); err != nil {
		return err
	}
	return api.Evict(ctx, r.name)
}

func (r *removal) gone(ctx context.Context, c *etcd.Client) error {
	list, err := c.Members(ctx)
	if r.member(list) >= 0 {
		return fmt.Errorf("%s is a member", r.name)
	}
	return err
}

func (r *removal) leaveEtcd(ctx context.Context, c *etcd.Client) error {
	if others := slices.DeleteFunc(r.node.Cluster.With(cluster.Etcd), named(r.name)); len(others) > 0 {
		c.HandOver(ctx, r.address, others[0].Address)
	}
	if err := c.Remove(ctx, etcd.Peer{Name: r.name, Address: r.address}); err != nil {
		return err
	}
	return c.Delete(ctx, reportsPrefix+r.name)
}

func (r *removal) deleteNode(ctx context.Context, api *kube.Client, dry bool) error {
	if !dry {
		return api.Delete(ctx, kube.NodePath(r.name))
	}
	if _, err := api.Node(ctx, r.name); !apierrors.IsNotFound(err) {
		return fmt.Errorf("node %s exists", r.name)
	}
	return nil
}

func (r *removal) unlist(ctx context.Context, api *kube.Client, dry bool) error {
	return amend(ctx, api, dry, func(record *record) error {
		if list := &record.Members; slices.ContainsFunc(list.Servers, named(r.name)) {
			list.Servers, list.Revision = slices.DeleteFunc(list.Servers, named(r.name)), list.Revision+1
		}
		return nil
	})
}
