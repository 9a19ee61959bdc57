package session

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// Write makes the host hold some files, on the ledger's record.
func (s *Session) Write(ctx context.Context, files ...ledger.File) error {
	written, err := s.Ledger.Write(ctx, files)
	if err != nil {
		return err
	}
	return s.Host.Relabel(ctx, slices.Concat(s.ownFolders(written), written))
}

// ownFolders returns the folders above some files that kubeferry made, the outermost first.
func (s *Session) ownFolders(files []string) (folders []string) {
	for _, file := range files {
		for dir := path.Dir(file); dir != "/" && s.Ledger.Knows(dir); dir = path.Dir(dir) {
			folders = append(folders, dir)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// FilesStep keeps some files as given.
func (s *Session) FilesStep(phase, name string, files []ledger.File) step.Step {
	return step.Step{
		Name:  name,
		Phase: phase,
		Check: func(ctx context.Context) []step.Change { return s.Ledger.Diff(ctx, files) },
		Apply: func(ctx context.Context) error { return s.Write(ctx, files...) },
	}
}

// ReloadUnits has systemd read the unit files, if any has changed.
func (s *Session) ReloadUnits(ctx context.Context) error {
	if !s.Ledger.Stale(config.Reload) {
		return nil
	}
	if err := s.Host.Units.Reload(ctx); err != nil {
		return err
	}
	return s.Ledger.Restarted(config.Reload)
}

// Stamp words a time for the name of a file or folder.
func Stamp(t time.Time) string { return t.UTC().Format("20060102T150405.000Z") }
