package node

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/remote"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// ClusterStatus is every node's condition, as each reports it.
type ClusterStatus struct {
	Cluster string `json:"cluster"`
	// Operation is the latest `cluster` command, and OperationState "running", "done", "failed" or "cancelled".
	Operation      string              `json:"operation,omitempty"`
	OperationState string              `json:"operationState,omitempty"`
	Nodes          []ClusterNodeStatus `json:"nodes"`
}

// ClusterNodeStatus is one node in a ClusterStatus.
type ClusterNodeStatus struct {
	Name  string         `json:"name"`
	Roles []cluster.Role `json:"roles"`
	// Status is nil if the node gave none, and Error then says why.
	Status *Status `json:"status"`
	Error  string  `json:"error,omitempty"`
	// Behind says how it differs from what the finished `cluster` commands should have left.
	Behind []string `json:"behind,omitempty"`
	// Next says what to do, unless all is well.
	Next string `json:"next,omitempty"`
}

// OK reports whether the node has answered that all is well, and is not behind.
func (n ClusterNodeStatus) OK() bool { return n.Status != nil && n.Status.OK() && len(n.Behind) == 0 }

// OK reports whether every node is.
func (s *ClusterStatus) OK() bool {
	return !slices.ContainsFunc(s.Nodes, func(n ClusterNodeStatus) bool { return !n.OK() })
}

// InspectCluster is Inspect on every node, from a control plane. It needs neither the API nor etcd.
func InspectCluster(ctx context.Context) (*ClusterStatus, error) {
	return inspectCluster(ctx, host.Local())
}

func inspectCluster(ctx context.Context, h host.Host) (*ClusterStatus, error) {
	return withSession(ctx, h, Options{DryRun: true}, func(s *session.Session) (*ClusterStatus, error) {
		if err := openPlane(ctx, s); err != nil {
			return nil, err
		}
		book, _ := record.ReadBook(ctx, s) // The servers' own status says if etcd is away.
		all := &ClusterStatus{Cluster: s.Kit.Cluster.Name}
		if latest := book.Latest(); latest.ID != "" {
			all.Operation = latest.String()
			all.OperationState = latest.Verdict()
		}
		for _, answer := range remote.AskStatus(ctx, s) {
			all.Nodes = append(all.Nodes, nodeStatusOf(answer, book, &s.State))
		}
		return all, context.Cause(ctx)
	})
}

func nodeStatusOf(answer remote.StatusAnswer, book orders.Book, own *state.State) ClusterNodeStatus {
	n := ClusterNodeStatus{Name: answer.Node.Name, Roles: answer.Node.Roles}
	var status Status
	if err := cmp.Or(answer.Fault, json.Unmarshal(answer.Status, &status)); err != nil {
		fault := step.ChangeOf(err)
		n.Error = fault.What
		n.Next = cmp.Or(fault.Next, "run `nodeinstall status` on "+n.Name)
		return n
	}
	n.Status = &status
	n.Next = status.Next
	for _, o := range book.Orders {
		if o.State == orders.Done && !status.shows(o) && !answer.Outcomes.HasPassed(o.ID, o.Request) {
			n.Behind = append(n.Behind, whyBehind(o, answer.Outcomes))
		}
	}
	if len(n.Behind) > 0 {
		n.Next = cmp.Or(n.Next, "it catches up by itself; if that has failed, fix the cause and run that command again")
	}
	for _, o := range book.Orders {
		isStray := o.Kind == orders.Load && o.State == orders.Failed && own.Apps[o.Name] != o.Bundle
		if isStray && status.shows(o) {
			n.Behind = append(n.Behind, fmt.Sprintf("it has the version of `%s`, which did not succeed", o.Request))
			n.Next = cmp.Or(n.Next, "give `nodeinstall cluster load` a corrected bundle or the earlier one, "+
				"or run `nodeinstall cluster unload "+o.Name+"`")
		}
	}
	return n
}

// shows reports whether a node is as an order has asked. Only applications and kits can be caught up on.
func (s *Status) shows(o orders.Order) bool {
	roots := map[string]string{}
	for _, a := range s.Applications {
		roots[a.Name] = a.Digest
	}
	switch o.Kind {
	case orders.Load:
		return roots[o.Name] == o.Bundle.String()
	case orders.Unload:
		return roots[o.Name] == ""
	case orders.Apply:
		return s.Generation >= o.Generation
	case orders.Upgrade, orders.Abort:
	}
	return true
}

func whyBehind(o orders.Order, outcomes orders.Outcomes) string {
	if last := outcomes.Latest[o.Subject()]; last.ID == o.ID && last.Error != "" {
		return fmt.Sprintf("`%s` failed there: %s", o.Request, last.Error)
	}
	return fmt.Sprintf("`%s` has not taken effect there", o.Request)
}
