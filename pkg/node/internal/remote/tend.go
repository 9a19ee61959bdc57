package remote

import (
	"context"
	"errors"
	"path"
	"reflect"
	"slices"
	"sync"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// askAtOnce is how many nodes a control plane asks at the same time.
const askAtOnce = 64

// Tending is what an agent's round has found of the cluster's orders.
type Tending struct {
	// Busy is true while an order is running, or the node has a task.
	Busy bool
	// Untidy is true if the node keeps a bundle or a handout that no order needs.
	Untidy bool
}

// Tend is an agent's round: it fetches the node's assignments and starts its job. A control plane also gives the turns.
func Tend(ctx context.Context, s *session.Session) (t Tending, err error) {
	all, t, fetchErr := fetchAssignments(ctx, s)
	if all != nil {
		if err := session.SaveAssignments(s.Host.Files, *all); err != nil {
			return t, err
		}
	}
	pending, err := session.PendingAssignments(s.Host.Files)
	if err != nil || len(pending) == 0 {
		return t, errors.Join(fetchErr, err)
	}
	t.Busy = true
	// What is stored may be out of date. But the cluster may be away until this node's change is finished or undone.
	if all != nil || s.State.IsUnproven() {
		err = startJob(ctx, s)
	}
	return t, errors.Join(fetchErr, err)
}

// fetchAssignments returns nil if it could not find out.
func fetchAssignments(ctx context.Context, s *session.Session) (*orders.Assignments, Tending, error) {
	n := s.Node()
	if !n.IsServer() {
		all, err := askAPlane(ctx, s)
		return all, Tending{}, err
	}
	book, err := record.ReadBook(ctx, s)
	if err != nil {
		return nil, Tending{}, err
	}
	if !n.Has(cluster.ControlPlane) {
		return new(book.For(n.Name, false)), Tending{}, nil
	}
	book, err = conduct(ctx, s, book)
	t := Tending{Busy: book.Latest().State == orders.Running, Untidy: isUntidy(s, book)}
	return new(book.For(n.Name, true)), t, errors.Join(err, announce(ctx, s, book))
}

// askAPlane leaves the port alone in a cluster that has never had an order.
func askAPlane(ctx context.Context, s *session.Session) (*orders.Assignments, error) {
	r, err := record.Fetch(ctx, s)
	if err != nil && !s.Host.Exists(session.AssignmentsFile) {
		return nil, err
	}
	if err == nil && r.Orders == "" {
		return &orders.Assignments{Format: orders.Format}, nil
	}
	all, err := s.Peers.Assignments(ctx)
	if err != nil {
		return nil, err
	}
	return &all, nil
}

func startJob(ctx context.Context, s *session.Session) error {
	unit, err := s.Host.Units.State(ctx, config.Orders)
	isOver := unit.Active == "inactive" || unit.Active == "failed"
	if err != nil || !isOver || disk.IsLocked(s.Host.Files, session.ChangeLock) {
		return err
	}
	return s.Host.Units.Restart(ctx, config.Orders)
}

// conduct takes the running order one move on. It returns the book as it knows it, even with an error.
func conduct(ctx context.Context, s *session.Session, book orders.Book) (orders.Book, error) {
	running := book.Latest()
	if running.State != orders.Running {
		return book, nil
	}
	members, err := record.ReadMembers(ctx, s)
	if err != nil {
		return book, err
	}
	unfinished := slices.DeleteFunc(slices.Clone(running.Nodes), func(n cluster.Node) bool {
		return running.Finished(n.Name)
	})
	answers, _ := askProgress(ctx, s, unfinished)
	removed := func(node string) bool { return members.RemovedAt(node) > 0 }
	changed, err := record.ChangeBook(ctx, s, func(now orders.Book) (orders.Book, error) {
		if !reflect.DeepEqual(now.Latest(), running) { // The answers may be older than what another has seen.
			return now, nil
		}
		return now.Amend(running.Next(answers, removed)), nil
	})
	switch {
	case errors.Is(err, etcd.ErrConflict):
		return book, nil
	case err != nil:
		return book, err
	}
	return changed, nil
}

// askProgress returns the answers, and why the other nodes gave none.
func askProgress(
	ctx context.Context, s *session.Session, nodes []cluster.Node,
) (answers map[string]orders.Progress, silent map[string]error) {
	answers, silent = map[string]orders.Progress{}, map[string]error{}
	var mu sync.Mutex
	_ = parallel.Each(ctx, askAtOnce, nodes, func(_ int, n cluster.Node) error {
		progress, err := s.Peers.Progress(ctx, n)
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			answers[n.Name] = progress
		} else {
			silent[n.Name] = err
		}
		return nil
	})
	return answers, silent
}

// announce wakes the workers, which watch the ConfigMap.
func announce(ctx context.Context, s *session.Session, book orders.Book) error {
	return s.WithAPI(func(ctx context.Context, api kube.API) error {
		r, err := record.Read(ctx, api)
		if err != nil || r.Orders == book.Mark() {
			return err
		}
		return record.Amend(ctx, api, false, func(r *record.Record) error {
			if r.Release.Digest == "" {
				return record.ErrNone
			}
			r.Orders = book.Mark()
			return nil
		})
	})(ctx)
}

func isUntidy(s *session.Session, book orders.Book) bool {
	return hasStaleOffer(s, book) || len(staleHandouts(s, book)) > 0
}

func hasStaleOffer(s *session.Session, book orders.Book) bool {
	latest := book.Latest()
	return s.State.Offered != "" && (latest.State != orders.Running || latest.Bundle != s.State.Offered)
}

func staleHandouts(s *session.Session, book orders.Book) (files []string) {
	needed := map[string]bool{}
	for _, o := range book.Orders {
		for owner, d := range o.Handouts() {
			needed[session.HandoutFile(owner, d)] = true
		}
	}
	names, _ := s.Host.Files.ReadDir(session.HandoutsDir)
	for _, name := range names {
		if file := path.Join(session.HandoutsDir, name); !needed[file] {
			files = append(files, file)
		}
	}
	return files
}

// Tidy lets go of what no order needs. The caller holds the lock under which a command places one.
func Tidy(ctx context.Context, s *session.Session) error {
	book, err := record.ReadBook(ctx, s)
	if err != nil {
		return err
	}
	for _, file := range staleHandouts(s, book) {
		if err := s.Host.Files.Remove(file); err != nil {
			return err
		}
	}
	if !hasStaleOffer(s, book) || s.Lost != (session.Lost{}) {
		return nil
	}
	s.State.Offered = ""
	if err := s.LoadBundles(ctx); err != nil {
		return err
	}
	return apps.Tidy(ctx, s)
}
