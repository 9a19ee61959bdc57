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
	"slices"

	"github.com/aymanbagabas/go-udiff"
	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/redact"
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
	// Group names a set of files, so that one which leaves the set can be removed.
	Group string
	// Restart names the units that read the file only when they start.
	Restart []string
	// Tracked is true for a file that must be on record with its readers, even if the host had the same already.
	Tracked bool
}

// InGroup puts files in a group, and returns them.
func InGroup(group string, files ...File) []File {
	for i := range files {
		files[i].Group = group
	}
	return files
}

// Diff says how the host differs from a set of files.
func (l *Ledger) Diff(ctx context.Context, files []File) []step.Change {
	var changes []step.Change
	for _, f := range files {
		if what, have := l.compare(ctx, f); what != "" {
			changes = append(changes, step.Change{What: f.Path + " " + what, Diff: f.diff(have)})
		}
	}
	return changes
}

// diff hides passwords, which a user's settings may put in any file.
func (f File) diff(have []byte) string {
	if f.Secret || f.Data == nil {
		return ""
	}
	return string(redact.Text([]byte(udiff.Unified(f.Path, f.Path, string(have), string(f.Data)))))
}

// compare says how a path differs from a file, if it does, and returns any small content that it read.
func (l *Ledger) compare(ctx context.Context, f File) (what string, have []byte) {
	info, err := l.files.Lstat(f.Path)
	switch {
	case err != nil:
		return "is missing", nil
	case f.Link != "" && info.Link != f.Link:
		return "is not a link to " + f.Link, nil
	case f.Link != "":
		return "", nil
	case !info.Mode.IsRegular():
		return "is not a plain file", nil
	case f.Open != nil && l.sum(ctx, f.Path, info) != f.Digest:
		return "is not the bundle's " + f.Digest.String(), nil
	case f.Open == nil:
		have, _ = l.files.ReadFile(f.Path)
	}
	switch {
	case !bytes.Equal(have, f.Data):
		return "differs", have
	case info.Mode != f.Mode:
		return fmt.Sprintf("has mode %s, not %s", info.Mode, f.Mode), have
	case f.Tracked && !l.tracks(f):
		return "is not yet in the ledger with the units to restart", have
	case l.changedHands(f.Path, info):
		return fmt.Sprintf("belongs to user %d and group %d", info.User, info.Group), have
	}
	return "", have
}

func (l *Ledger) tracks(f File) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Paths[f.Path] != nil && slices.Equal(l.Paths[f.Path].Restart, f.Restart)
}

// changedHands reports whether a file on record has other owners than writing it again would give it.
func (l *Ledger) changedHands(path string, info disk.Info) bool {
	if !l.Knows(path) {
		return false
	}
	folder, _ := l.files.Lstat(l.files.Resolve(filepath.Dir(path)))
	if folder.Mode&fs.ModeSetgid != 0 && info.Group != folder.Group {
		return true
	}
	return !slices.Contains([]int{0, os.Geteuid()}, info.User) ||
		!slices.Contains([]int{0, os.Getegid(), folder.Group}, info.Group)
}

func (l *Ledger) sum(ctx context.Context, path string, info disk.Info) digest.Digest {
	l.mu.Lock()
	e := l.Paths[path]
	known := !l.Thorough && e != nil && e.Stamp == info.Stamp
	l.mu.Unlock()
	if known {
		return e.Digest
	}
	sum, _ := disk.Sum(ctx, l.files, path)
	return sum
}

// Write makes the host hold a set of files, and returns the paths it wrote.
func (l *Ledger) Write(ctx context.Context, files []File) ([]string, error) {
	var plain, links []File
	var paths []string
	for _, f := range files {
		// Two components may have the same file, and two writers of one path would clash.
		if what, _ := l.compare(ctx, f); what == "" || slices.Contains(paths, f.Path) {
			continue
		}
		paths = append(paths, f.Path)
		if f.Link == "" {
			plain = append(plain, f)
		} else {
			links = append(links, f)
		}
	}
	if len(paths) == 0 {
		return nil, nil
	}
	if err := l.update(func() error { return l.claim(slices.Concat(plain, links)) }); err != nil {
		return nil, err
	}
	// Links go last, so that none ever points at nothing.
	for _, batch := range [][]File{plain, links} {
		err := parallel.Each(ctx, l.files.Writers(), batch, func(_ int, f File) error { return l.write(ctx, f) })
		if err != nil {
			return nil, err
		}
	}
	return paths, l.stamp(plain)
}

// stamp spares later runs from hashing the large files that have not changed.
func (l *Ledger) stamp(files []File) error {
	files = slices.DeleteFunc(files, func(f File) bool { return f.Open == nil })
	if len(files) == 0 {
		return nil
	}
	return l.update(func() error {
		for _, f := range files {
			if info, err := l.files.Lstat(f.Path); err == nil {
				l.Paths[f.Path].Digest = f.Digest
				l.Paths[f.Path].Stamp = info.Stamp
			}
		}
		return nil
	})
}

func (l *Ledger) claim(files []File) error {
	for _, f := range files {
		l.mark(f.Restart)
		if l.Paths[f.Path] == nil {
			l.claimParents(f.Path)
			kind := replaced
			if err := l.duplicate(f.Path, l.original(f.Path)); errors.Is(err, fs.ErrNotExist) {
				kind = created
			} else if err != nil {
				return fmt.Errorf("keep a copy of %s: %w", f.Path, err)
			}
			l.Paths[f.Path] = &entry{Kind: kind}
		}
		l.Paths[f.Path].Group = f.Group
		l.Paths[f.Path].Restart = f.Restart
	}
	return nil
}

// Assume rebuilds a lost ledger from the files and folders that an install is
// known to make. The saved originals are named after their paths, so they are
// found again. The next change, or Save, makes it durable.
func (l *Ledger) Assume(files []File, folders []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range files {
		kind := created
		if disk.Exists(l.files, l.original(f.Path)) {
			kind = replaced
		}
		if l.Paths[f.Path] == nil && disk.Exists(l.files, f.Path) {
			l.Paths[f.Path] = &entry{Kind: kind, Group: f.Group, Restart: f.Restart}
		}
	}
	for _, path := range folders {
		if l.Paths[path] == nil {
			l.Paths[path] = &entry{Kind: tree}
		}
	}
}

// Save writes the ledger as it is.
func (l *Ledger) Save() error { return l.update(func() error { return nil }) }

// LeftOver lists the paths of a group that are not among files.
func (l *Ledger) LeftOver(group string, files []File) []string {
	return slices.DeleteFunc(l.Group(group), func(path string) bool {
		return slices.ContainsFunc(files, func(f File) bool { return f.Path == path })
	})
}

func (l *Ledger) write(ctx context.Context, f File) error {
	if err := l.files.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return err
	}
	switch {
	case f.Link != "":
		return l.files.Symlink(f.Link, f.Path)
	case f.Open == nil:
		return disk.Write(l.files, f.Path, f.Data, f.Mode)
	}
	r, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	return l.files.Fill(f.Path, f.Mode, func(w io.Writer) error {
		_, err := blob.Copy(ctx, w, r)
		return err
	})
}

// duplicate copies a file or a link, with its mode and owners.
func (l *Ledger) duplicate(from, to string) error {
	info, err := l.files.Lstat(from)
	if err != nil {
		return err
	}
	open := func(context.Context) (io.ReadCloser, error) { return l.files.Open(from) }
	if err := l.write(context.Background(), File{Path: to, Mode: info.Mode, Link: info.Link, Open: open}); err != nil {
		return err
	}
	if info.User == 0 && info.Group == 0 {
		return nil
	}
	return l.files.Chown(to, info.User, info.Group)
}
