package packages

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/packagefile"
)

type apt struct {
	host host.Host
	// patience bounds the wait for another program that holds dpkg's lock.
	patience time.Duration
}

// needrestart would restart etcd and containerd after a library's upgrade, on every server at once.
var aptEnvironment = []string{"DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1"}

func (a apt) list(ctx context.Context) ([]packagefile.Identity, error) {
	const format = `--showformat=${db:Status-Status} ${Package} ${Version} ${Architecture}\n`
	listing, err := runTool(ctx, a.host, command.New("dpkg-query", "--show", format))
	return parseInstalled(listing), err
}

func (a apt) try(ctx context.Context, r repository) error { return a.run(ctx, r, "--simulate") }

func (a apt) install(ctx context.Context, r repository) error {
	// apt refuses to work after dpkg was killed, until this has run. It fails if a dependency was never unpacked.
	resume := command.New("dpkg", "--force-confdef", "--force-confold", "--configure", "--pending")
	resume.Env = aptEnvironment
	_, _ = runTool(ctx, a.host, resume)
	return a.run(ctx, r)
}

// run gives apt the repository as its only source, and keeps that out of the host's lists and caches.
func (a apt) run(ctx context.Context, r repository, flags ...string) error {
	args := append([]string{"apt-get", "install", "--quiet", "--yes", "--no-remove", "--fix-broken",
		"--no-install-recommends"}, flags...)
	for _, option := range []string{
		"Dir::Etc::SourceList=/dev/null", "Dir::Etc::SourceParts=/dev/null",
		"Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=", "APT::Get::AutomaticRemove=false",
		"Dpkg::Options::=--force-confdef", "Dpkg::Options::=--force-confold", "Dpkg::Use-Pty=false",
		fmt.Sprint("DPkg::Lock::Timeout=", int(a.patience.Seconds())),
	} {
		args = append(args, "--option", option)
	}
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		args = append(args, "--with-source", path.Join(r.dir, name))
	}
	for _, p := range r.wanted {
		args = append(args, p.Name+"="+p.Version)
	}
	_, err := runTool(ctx, a.host, command.Command{Args: args, Env: aptEnvironment})
	return err
}
