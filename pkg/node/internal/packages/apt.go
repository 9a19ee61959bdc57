package packages

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/packagefile"
)

type apt struct {
	host host.Host
	// patience bounds the wait for another program that holds dpkg's lock.
	patience time.Duration
}

// needrestart would restart etcd and containerd after a library's upgrade, on every server at once.
var aptEnvironment = []string{"DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1"}

// dpkgDir is where dpkg keeps the packages' scripts, and runs them from.
const dpkgDir = "/var/lib/dpkg"

var unfinishedPackage = regexp.MustCompile(`(?m)^(?:half-installed|half-configured|unpacked) (\S+)`)

func (a apt) query(ctx context.Context) (string, error) {
	const format = `--showformat=${db:Status-Status} ${Package} ${Version} ${Architecture}\n`
	return runTool(ctx, a.host, command.New("dpkg-query", "--show", format))
}

func (a apt) list(ctx context.Context) ([]packagefile.Identity, error) {
	listing, err := a.query(ctx)
	return parseInstalled(listing), err
}

func (a apt) try(ctx context.Context, r repository) error {
	if a.host.Kernel.FilesystemOf(dpkgDir).NoExec {
		return errors.New("dpkg cannot run their scripts, because " + dpkgDir + " is on a noexec mount; " +
			"lift that until they are installed, as with `mount -o remount,exec /var`")
	}
	return a.run(ctx, r, "--simulate")
}

func (a apt) install(ctx context.Context, r repository) error {
	// apt refuses to work after dpkg was killed, until this has run. It fails if a dependency was never unpacked.
	resume := command.New("dpkg", "--force-confdef", "--force-confold", "--configure", "--pending")
	resume.Env = aptEnvironment
	_, _ = runTool(ctx, a.host, resume)
	if err := a.run(ctx, r); err != nil {
		return a.explain(ctx, err)
	}
	return nil
}

// explain names the packages that dpkg could not finish, since they make every later install fail too.
func (a apt) explain(ctx context.Context, failure error) error {
	listing, _ := a.query(ctx) // Without it, apt's own words must do.
	var names []string
	for _, match := range unfinishedPackage.FindAllStringSubmatch(listing, -1) {
		names = append(names, match[1])
	}
	if len(names) == 0 {
		return failure
	}
	return step.Advise(failure, "dpkg could not finish installing %[1]s; fix the cause above and run the same "+
		"command again, or give up on that with `dpkg --remove %[1]s`", strings.Join(names, " "))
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
