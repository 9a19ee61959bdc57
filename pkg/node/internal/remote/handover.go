package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// TakeOverService is the name under which `nodeinstall serve` runs TakeOver.
const TakeOverService = "upgrade"

// What the other installer has done with a task.
var (
	errRecorded = errors.New("the outcome is on record")
	errPutOff   = errors.New("the task is put off")
)

// handOver has the installer of an upgrade's own bundle do the task, once this node's trust.keys accept it.
func (j job) handOver(ctx context.Context, a orders.Assignment, out *output) error {
	s, err := j.open(ctx, a, out)
	if err != nil {
		return err
	}
	defer s.Close()
	if isAtRest(s, a) {
		return nil
	}
	defer func() { _ = j.host.Files.RemoveAll(session.NextInstaller) }()
	if err := extractInstaller(ctx, s, a); err != nil {
		return err
	}
	next := command.New(session.NextInstaller, "serve", TakeOverService)
	next.Log = j.log
	_, failure := j.host.Commands.Run(ctx, next)
	pending, err := session.PendingAssignments(j.host.Files)
	switch {
	case err != nil:
		return err
	case !slices.ContainsFunc(pending, func(other orders.Assignment) bool { return other.ID == a.ID }):
		return errRecorded
	case failure != nil:
		return failure
	}
	// It has put the task off, or has done it while the next one of the same order came.
	if out.postponed = session.ReadActivity(j.host.Files).Line; out.postponed != "" {
		return errPutOff
	}
	return errRecorded
}

// isAtRest reports whether an upgrade, or its abort, leaves a node nothing to do.
func isAtRest(s *session.Session, a orders.Assignment) bool {
	st := &s.State
	begun := st.Report.Target == a.Release.String()
	switch {
	case a.Task == orders.Settle:
		return !st.IsUnproven()
	case a.Kind == orders.Abort:
		return !begun
	case s.Kit.Node.Has(cluster.ControlPlane): // The others need it to drain them.
		return false
	}
	return begun && st.Target == "" && st.Report.Aborted == "" && len(a.Kits) == 0
}

func extractInstaller(ctx context.Context, s *session.Session, a orders.Assignment) error {
	root, keys := a.Bundle, s.Kit.Cluster.Trust.Keys
	if a.Bundle == "" { // The node has accepted this one already.
		root, keys = cmp.Or(s.State.Target, s.State.Node), nil
	}
	program, err := s.Bundles.Installer(ctx, root, keys)
	if err != nil {
		return fmt.Errorf("take the installer out of bundle %s: %w", a.Name, err)
	}
	content, err := s.Bundles.Store.Open(program.Digest, program.Size)
	if err != nil {
		return err
	}
	defer content.Close()
	err = s.Host.Files.Fill(session.NextInstaller, 0o700, func(w io.Writer) error {
		_, err := blob.Copy(ctx, w, content)
		return err
	})
	if err != nil {
		return err
	}
	return s.Host.Relabel(ctx, []string{session.NextInstaller})
}
