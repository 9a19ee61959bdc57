// Package lab runs kubeferry against real parts on one machine: an Upstream
// that stands in for the internet, and a Lab of systemd hosts with no route
// out. It needs Debian and root. docs/lab.md is its manual.
package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/parts"
)

// DefaultName names a lab whose Options do not.
const DefaultName = "lab"

// Options describe a lab.
type Options struct {
	Name     string    // labs with different names run side by side, apart from each other
	Hosts    []string  // get the addresses 10.77.0.11, .12 and so on
	Media    string    // a folder to mount read-only at /media/usb
	Packages []string  // extra Debian packages for the hosts
	Log      io.Writer // progress, if not nil
	VM       *VM       // makes the hosts virtual machines, and not containers
	Cores    float64   // holds each container to that share of a core by a cgroup quota, if not 0
}

// Lab is a set of hosts on a network of their own. It outlives the process
// that started it, until Down.
type Lab struct {
	dir   string
	state state
}

// state is what another process needs to Open a lab.
type state struct {
	Hosts             []string
	Media, Root, Runc string
	Cores             float64
	// With VM, Root is the folder of the machines' image.
	VM *VM
}

// Up starts a lab and returns when systemd and D-Bus run on every host. It
// replaces any lab of the same name, and leaves nothing behind if it fails.
func Up(ctx context.Context, opts Options) (*Lab, error) {
	l, err := locate(opts.Name)
	if err != nil {
		return nil, err
	}
	if l.state, err = plan(opts); err != nil {
		return nil, fmt.Errorf("start lab: %w", err)
	}
	if os.Geteuid() != 0 {
		return nil, errors.New("start lab: hosts need root")
	}
	c, err := cache.Open(opts.Log)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(l.state.build(ctx, c, opts.Packages), l.Down(), sweepScratch(ctx, c)); err != nil {
		return nil, err
	}
	if err := l.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start lab: %w", err), l.Down())
	}
	return l, nil
}

// build makes what the hosts boot from.
func (s *state) build(ctx context.Context, c *cache.Cache, packages []string) (err error) {
	if s.VM != nil {
		s.Root, err = parts.MachineImage(ctx, c, s.VM.Profile, packages)
		return err
	}
	var group errgroup.Group
	group.Go(func() (err error) {
		s.Root, err = parts.HostRoot(ctx, c, packages)
		return err
	})
	group.Go(func() (err error) {
		s.Runc, err = parts.Runc(ctx, c, parts.Native)
		return err
	})
	return group.Wait()
}

func plan(opts Options) (state, error) {
	s := state{Hosts: slices.Clone(opts.Hosts), VM: opts.VM, Cores: opts.Cores}
	limit := maxHosts
	if s.VM != nil {
		limit = parts.MaxMachines
	}
	if len(s.Hosts) == 0 || len(s.Hosts) > limit {
		return s, fmt.Errorf("name between 1 and %d hosts", limit)
	}
	for i, name := range s.Hosts {
		if err := checkName(name); err != nil {
			return s, err
		}
		if slices.Index(s.Hosts, name) != i {
			return s, fmt.Errorf("host %s is named twice", name)
		}
	}
	if opts.Media == "" {
		return s, nil
	}
	if info, err := os.Stat(opts.Media); err != nil || !info.IsDir() {
		return s, fmt.Errorf("media %s is not a folder", opts.Media)
	}
	var err error
	s.Media, err = filepath.Abs(opts.Media)
	return s, err
}

// checkName admits what is safe as a hostname and as the name of a folder.
func checkName(name string) error {
	if !regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,62}$`).MatchString(name) {
		return fmt.Errorf("name %q is not 1 to 63 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

func (l *Lab) start(ctx context.Context) error {
	encoded, err := json.Marshal(l.state)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(l.dir, "lab.json"), encoded, 0o600); err != nil {
		return err
	}
	if err := l.createNetwork(); err != nil {
		return fmt.Errorf("create network: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, h := range l.Hosts() {
		group.Go(func() error {
			if err := h.machine().createDisk(ctx); err != nil {
				return fmt.Errorf("create the disk of %s: %w", h.Name, err)
			}
			return h.Boot(ctx)
		})
	}
	return group.Wait()
}

// locate returns the named lab without its state, which may not exist.
func locate(name string) (*Lab, error) {
	name = cmp.Or(name, DefaultName)
	if err := checkName(name); err != nil {
		return nil, fmt.Errorf("find lab: %w", err)
	}
	root, err := cache.Root()
	return &Lab{dir: filepath.Join(root, "labs", name)}, err
}

// Open returns a lab that Up started, in this process or another.
func Open(name string) (*Lab, error) {
	l, err := locate(name)
	if err != nil {
		return nil, err
	}
	encoded, err := os.ReadFile(filepath.Join(l.dir, "lab.json"))
	if err == nil {
		err = json.Unmarshal(encoded, &l.state)
	}
	if err != nil {
		return nil, fmt.Errorf("open lab %s: %w", filepath.Base(l.dir), err)
	}
	return l, nil
}

// Hosts returns the hosts in the order of their addresses.
func (l *Lab) Hosts() []*Host {
	hosts := make([]*Host, len(l.state.Hosts))
	for i, name := range l.state.Hosts {
		number := firstHost + i
		hosts[i] = &Host{Name: name, Address: address(number).IP.String(), lab: l, number: number}
	}
	return hosts
}

// Host returns the named host, or nil if there is none.
func (l *Lab) Host(name string) *Host {
	if i := slices.Index(l.state.Hosts, name); i >= 0 {
		return l.Hosts()[i]
	}
	return nil
}
