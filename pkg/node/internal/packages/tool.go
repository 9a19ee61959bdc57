package packages

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/packagefile"
	"github.com/kubeferry/kubeferry/internal/ui"
)

// runTool words a failure as the tool did, and leaves out its command line, which has every file on it.
// After a failure, the output that it returns includes the tool's complaints.
func runTool(ctx context.Context, h host.Host, c command.Command) (string, error) {
	out, err := h.Commands.Run(ctx, c)
	if failed, is := errors.AsType[*command.Error](err); is {
		said := string(out) + failed.Stderr
		return said, fmt.Errorf("%s: %w\n%s", c.Args[0], failed.Cause, ui.Tail(said, 20))
	}
	return string(out), err
}

// parseInstalled reads lines of a state, a name, a version and an architecture.
func parseInstalled(listing string) (installed []packagefile.Identity) {
	for line := range strings.Lines(listing) {
		if f := strings.Fields(line); len(f) == 4 && f[0] == "installed" {
			installed = append(installed, packagefile.Identity{Name: f[1], Version: f[2], Architecture: f[3]})
		}
	}
	return installed
}
