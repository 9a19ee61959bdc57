package hostprep

import (
	"context"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// linkDir is in every distribution's secure_path, and no package of these commands writes there.
const linkDir = "/usr/sbin/"

// typedCommands are the programs that the manual has an operator run with sudo.
var typedCommands = []string{"nodeinstall", "kubectl", "crictl", "etcdctl"}

var securePath = regexp.MustCompile(`(?m)^Value to override user's \$PATH with: (.*)$`)

// SudoStep lets `sudo nodeinstall` be found on RHEL and SLES, whose secure_path lacks /usr/local/bin.
// It follows the programs' install. A read-only /usr costs only that convenience.
func SudoStep(s *session.Session) step.Step {
	return step.Step{
		Name:  "link the commands into sudo's path",
		Phase: "programs",
		Check: func(ctx context.Context) []step.Change { return s.Ledger.Diff(ctx, missingLinks(ctx, s.Host)) },
		Apply: func(ctx context.Context) error { return s.Write(ctx, missingLinks(ctx, s.Host)...) },
	}
}

func missingLinks(ctx context.Context, h host.Host) (links []ledger.File) {
	if h.Commands.Find("sudo") == "" || h.Kernel.FilesystemOf(linkDir).ReadOnly {
		return nil
	}
	settings, _ := h.Run(ctx, "sudo", "--version") // To root, it lists the settings in force.
	found := securePath.FindSubmatch(settings)
	if found == nil || slices.Contains(filepath.SplitList(string(found[1])), path.Clean(config.Bin)) {
		return nil
	}
	for _, name := range typedCommands {
		if h.Exists(config.Bin+name) && !h.Exists(linkDir+name) {
			links = append(links, ledger.File{Path: linkDir + name, Link: rootsCommand(h, name)})
		}
	}
	return links
}

// presentLinks are those that SudoStep has made.
func presentLinks(h host.Host) (links []ledger.File) {
	for _, name := range typedCommands {
		info, _ := h.Files.Lstat(linkDir + name)
		if info.Link == rootsCommand(h, name) {
			links = append(links, ledger.File{Path: linkDir + name, Link: info.Link})
		}
	}
	return links
}
