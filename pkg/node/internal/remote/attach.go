package remote

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// How a node stands at the end of an order.
const (
	NodeDone    = "done"
	NodeFailed  = "failed"
	NodeAway    = "away"
	NodeStopped = "not done"
)

// NodeResult is one node's end of an order.
type NodeResult struct {
	Name   string `json:"name"`
	Result string `json:"result"`
	Error  string `json:"error,omitempty"`
}

var errReplaced = step.Advise(errors.New("the order is no longer the cluster's latest, or etcd was restored since"),
	"run `nodeinstall cluster status`")

// viewer shows an order's progress.
type viewer struct {
	s     *session.Session
	order orders.Order
	// fault is why the order could not be read just now.
	fault   error
	answers map[string]orders.Progress
	silent  map[string]error
}

// Attach shows a line for each node until an order has ended and no node is still at it. An empty
// id stands for the latest order. Attach changes nothing, so the order does not depend on it.
func Attach(ctx context.Context, s *session.Session, id string) (orders.Order, []NodeResult, error) {
	book, err := readBook(ctx, s)
	if err != nil || book.Latest().ID == "" && id == "" {
		return orders.Order{}, nil, err
	}
	v := &viewer{s: s, order: book.Latest()}
	if v.order.ID != cmp.Or(id, v.order.ID) {
		return orders.Order{}, nil, errReplaced
	}
	nodes := v.order.Nodes
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	lines := s.Out.Lines(names)
	defer lines.Close()
	shown := make([]string, len(nodes))
	for {
		if err := v.look(ctx); err != nil {
			return v.order, nil, err
		}
		for i, n := range nodes {
			if text := v.line(n); text != shown[i] && text != "" {
				shown[i] = text
				lines.Set(i, text)
			}
		}
		if v.hasEnded() {
			return v.order, v.results(), nil
		}
		parallel.Sleep(ctx, time.Second)
	}
}

func (v *viewer) look(ctx context.Context) error {
	book, err := record.ReadBook(ctx, v.s)
	if v.fault = err; err == nil {
		if book.Latest().ID != v.order.ID {
			return errReplaced
		}
		v.order = book.Latest()
	}
	unfinished := slices.DeleteFunc(slices.Clone(v.order.Nodes), func(n cluster.Node) bool {
		return v.order.Finished(n.Name)
	})
	v.answers, v.silent = askProgress(ctx, v.s, unfinished)
	return context.Cause(ctx)
}

// line is empty where the last one should stay.
func (v *viewer) line(n cluster.Node) string {
	answer := v.answers[n.Name]
	switch result := v.result(n); {
	case !isListed(v.order.Nodes, n.Name):
		return "was removed from the cluster"
	case answer.Working != "":
		return answer.Line
	case result.Result == NodeDone || result.Result == NodeFailed:
		return result.Result
	case v.silent[n.Name] != nil:
		return strings.TrimPrefix(v.silent[n.Name].Error(), n.Name+" ")
	case v.order.State != orders.Running:
		return result.Result
	case v.order.IsTurn(n.Name):
		return answer.Line
	case v.fault != nil:
		return "waiting for etcd: " + oneLine(v.fault.Error())
	}
	return "waiting for its turn"
}

func (v *viewer) hasEnded() bool {
	for _, answer := range v.answers {
		if answer.Working == v.order.ID {
			return false
		}
	}
	return v.order.State != orders.Running
}

// result takes the node's own word first, which may have come after the order ended.
func (v *viewer) result(n cluster.Node) NodeResult {
	outcome := v.answers[n.Name].Latest[v.order.Subject()]
	if outcome.ID != v.order.ID {
		outcome = orders.Outcome{Error: v.order.Failures[n.Name]}
	}
	switch {
	case outcome.Error != "":
		return NodeResult{Name: n.Name, Result: NodeFailed, Error: outcome.Error}
	case v.order.Finished(n.Name) || outcome.Task == orders.Lead || outcome.Task == orders.Follow:
		return NodeResult{Name: n.Name, Result: NodeDone}
	case v.order.State == orders.Done:
		return NodeResult{Name: n.Name, Result: NodeAway}
	}
	return NodeResult{Name: n.Name, Result: NodeStopped}
}

func (v *viewer) results() (all []NodeResult) {
	for _, n := range v.order.Nodes {
		all = append(all, v.result(n))
	}
	return all
}
