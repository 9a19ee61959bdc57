package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/aymanbagabas/go-udiff"
	"github.com/google/renameio/v2"
	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
)

// File is what a path should hold: Data, a symbolic Link, or the large content
// that has this Digest and that Open streams.
type File struct {
	Path   string
	Mode   fs.FileMode
	Data   []byte
	Link   string
	Digest digest.Digest
	Open   func(context.Context) (io.ReadCloser, error)
	// Secret keeps the content out of diffs.
	Secret bool
	// Restart names the units that read the file only when they start.
	Restart []string
}

// Diff says how the host differs from a set of files. A file that has left the
// set counts too, unless group is empty.
func (l *Ledger) Diff(ctx context.Context, group string, files []File) []step.Change {
	var changes []step.Change
	for _, f := range files {
		if change, differs := l.differs(ctx, f); differs {
			changes = append(changes, change)
		}
	}
	for _, path := range l.leftOver(group, files) {
		changes = append(changes, step.Change{What: path + " is no longer needed"})
	}
	return changes
}

func (l *Ledger) leftOver(group string, files []File) []string {
	if group == "" {
		return nil
	}
	return slices.DeleteFunc(l.Group(group), func(path string) bool {
		return slices.ContainsFunc(files, func(f File) bool { return f.Path == path })
	})
}

func (l *Ledger) differs(ctx context.Context, f File) (step.Change, bool) {
	info, err := os.Lstat(f.Path)
	var have []byte
	var what string
	switch {
	case err != nil:
		what = "is missing"
	case f.Link != "":
		if target, _ := os.Readlink(f.Path); target != f.Link {
			what = "is not a link to " + f.Link
		}
	case !info.Mode().IsRegular():
		what = "is not a plain file"
	case f.Open != nil:
		if l.sum(ctx, f.Path, info) != f.Digest {
			what = "is not the bundle's " + f.Digest.String()
		}
	default:
		if have, _ = os.ReadFile(f.Path); !bytes.Equal(have, f.Data) {
			what = "differs"
		}
	}
	if what == "" && f.Link == "" && info.Mode() != f.Mode {
		return step.Change{What: fmt.Sprintf("%s has mode %s, not %s", f.Path, info.Mode(), f.Mode)}, true
	}
	change := step.Change{What: f.Path + " " + what}
	if what != "" && !f.Secret && f.Data != nil {
		change.Diff = udiff.Unified(f.Path, f.Path, string(have), string(f.Data))
	}
	return change, what != ""
}

// stamp includes the change time, which no ordinary tool can set.
func stamp(info fs.FileInfo) string {
	s := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(s.Ino, s.Size, s.Ctim.Nano())
}

func (l *Ledger) sum(ctx context.Context, path string, info fs.FileInfo) digest.Digest {
	l.mu.Lock()
	e := l.Paths[path]
	known := !l.Thorough && e != nil && e.Stamp == stamp(info)
	l.mu.Unlock()
	if known {
		return e.Digest
	}
	sum, _ := blob.SumFile(ctx, path)
	return sum
}

// Write makes the host hold a set of files, and returns the paths it wrote.
func (l *Ledger) Write(ctx context.Context, group string, files []File) ([]string, error) {
	gone := l.leftOver(group, files)
	files = slices.DeleteFunc(slices.Clone(files), func(f File) bool {
		_, differs := l.differs(ctx, f)
		return !differs
	})
	paths := make([]string, len(files))
	err := l.update(func() error {
		for i, f := range files {
			paths[i] = f.Path
			if err := l.claim(group, f); err != nil {
				return err
			}
		}
		for _, path := range gone {
			l.mark(l.Paths[path].Restart)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Links go last, so that none ever points at nothing.
	for _, links := range []bool{false, true} {
		err := parallel.Each(ctx, 2*runtime.NumCPU(), files, func(_ int, f File) error {
			if (f.Link != "") != links {
				return nil
			}
			return write(ctx, f)
		})
		if err != nil {
			return nil, err
		}
	}
	return paths, l.update(func() error {
		for _, f := range files {
			if info, err := os.Lstat(f.Path); err == nil && f.Open != nil {
				l.Paths[f.Path].Digest, l.Paths[f.Path].Stamp = f.Digest, stamp(info)
			}
		}
		return l.undo(gone)
	})
}

func (l *Ledger) claim(group string, f File) error {
	l.mark(f.Restart)
	if l.Paths[f.Path] == nil {
		l.claimParents(f.Path)
		kind := replaced
		if err := duplicate(f.Path, l.original(f.Path)); errors.Is(err, fs.ErrNotExist) {
			kind = created
		} else if err != nil {
			return fmt.Errorf("keep a copy of %s: %w", f.Path, err)
		}
		l.Paths[f.Path] = &entry{Kind: kind}
	}
	l.Paths[f.Path].Group, l.Paths[f.Path].Restart = group, f.Restart
	return nil
}

func write(ctx context.Context, f File) error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return err
	}
	atomicfile.Sweep(f.Path)
	switch {
	case f.Link != "":
		return errors.Join(renameio.Symlink(f.Link, f.Path), atomicfile.SyncDir(filepath.Dir(f.Path)))
	case f.Open == nil:
		return atomicfile.Write(f.Path, f.Data, f.Mode)
	}
	r, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	return atomicfile.Fill(f.Path, f.Mode, func(w io.Writer) error {
		_, err := blob.Copy(ctx, w, r)
		return err
	})
}

// duplicate copies a file or a link, with its mode.
func duplicate(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	link, _ := os.Readlink(from)
	open := func(context.Context) (io.ReadCloser, error) { return os.Open(from) }
	return write(context.Background(), File{Path: to, Mode: info.Mode(), Link: link, Open: open})
}
