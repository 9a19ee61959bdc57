package lab

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

const cgroupRoot = "/sys/fs/cgroup"

// Down kills the hosts and removes their disks and network. It relies on the
// lab's name alone, so it also clears a lab that was only partly started.
func (l *Lab) Down() error {
	if err := removeCgroups(l.cgroupPrefix() + "*"); err != nil {
		return fmt.Errorf("stop lab: %w", err)
	}
	for _, host := range subfolders(l.dir) {
		if err := killQEMU(filepath.Join(l.dir, host)); err != nil {
			return fmt.Errorf("stop lab: %w", err)
		}
	}
	// Hosts' mounts were in their own namespaces, so this is the only one left.
	err := unix.Unmount(l.namespace(), unix.MNT_DETACH)
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("remove the lab's network: %w", err)
	}
	return os.RemoveAll(l.dir)
}

// Names lists the labs that are up or were left behind.
func Names() ([]string, error) {
	root, err := cache.Root()
	if err != nil {
		return nil, err
	}
	return subfolders(filepath.Join(root, "labs")), nil
}

// Remove takes down the named labs, in whatever state they are, and clears
// what killed upstreams left. A lab that does not exist is no error.
func Remove(ctx context.Context, names ...string) error {
	c, err := cache.Open(nil)
	if err != nil {
		return err
	}
	errs := []error{sweepScratch(ctx, c)}
	for _, name := range names {
		l, err := locate(name)
		if err == nil {
			err = l.Down()
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// cgroupPrefix is unique to the lab's folder, so it matches only cgroups made for it.
func (l *Lab) cgroupPrefix() string {
	sum := sha256.Sum256([]byte(l.dir))
	return fmt.Sprintf("kubeferry-lab-%x-", sum[:6])
}

// removeCgroups kills all in the cgroups whose name matches pattern, and removes them.
func removeCgroups(pattern string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return command.Poll(ctx, func() error {
		dirs := findCgroups(pattern)
		for _, dir := range dirs {
			killCgroup(dir)
		}
		var first error
		for _, dir := range slices.Backward(dirs) {
			if err := os.Remove(dir); first == nil && !errors.Is(err, fs.ErrNotExist) {
				first = err
			}
		}
		return first
	})
}

// findCgroups lists the matching cgroups and all below them, parents first.
// They are under the cgroup of whoever booted the host, which may be anywhere.
func findCgroups(pattern string) []string {
	var dirs []string
	found := map[string]bool{}
	_ = filepath.WalkDir(cgroupRoot, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() { // other cgroups come and go meanwhile
			if match, _ := filepath.Match(pattern, entry.Name()); match || found[filepath.Dir(path)] {
				found[path] = true
				dirs = append(dirs, path)
			}
		}
		return nil
	})
	return dirs
}

func killCgroup(dir string) {
	procs, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	for field := range strings.FieldsSeq(string(procs)) {
		if pid, _ := strconv.Atoi(field); pid > 0 {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	// Under cgroup v1, a frozen process does not die until it is thawed.
	if freezer, err := os.OpenFile(filepath.Join(dir, "freezer.state"), os.O_WRONLY, 0); err == nil {
		_, _ = freezer.WriteString("THAWED")
		_ = freezer.Close()
	}
}
