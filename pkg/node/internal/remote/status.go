package remote

import (
	"context"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// StatusAnswer is what one node says of itself.
type StatusAnswer struct {
	Node cluster.Node
	// Status is the output of its `status --json`, unless there is a Fault.
	Status   []byte
	Outcomes orders.Outcomes
	Fault    error
}

// AskStatus asks every node.
func AskStatus(ctx context.Context, s *session.Session) []StatusAnswer {
	nodes := Participants(ctx, s)
	answers := make([]StatusAnswer, len(nodes))
	_ = parallel.Each(ctx, askAtOnce, nodes, func(i int, n cluster.Node) error { // The caller notices an interrupt.
		answers[i] = askStatus(ctx, s, n)
		return nil
	})
	return answers
}

func askStatus(ctx context.Context, s *session.Session, n cluster.Node) StatusAnswer {
	answer := StatusAnswer{Node: n}
	progress, err := s.Peers.Progress(ctx, n)
	switch {
	case err == nil:
		answer.Outcomes = progress.Outcomes
		answer.Status, answer.Fault = s.Peers.Status(ctx, n)
	case readiness.HostIsUp(ctx, s, n):
		answer.Fault = step.Advise(err, "%s", ifUnreachable(n.Name))
	default:
		answer.Fault = step.Advise(err, "%s", readiness.FixOrRemove(n.Name))
	}
	return answer
}
