package hostprep

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// swapUnits are those that turn swap on at boot: systemd's own, and the services of packages that call swapon.
var swapUnits = []string{
	"*.swap", "zramswap.service", "zram-config.service", "dphys-swapfile.service", "systemd-swap.service",
	"swapspace.service",
}

// swapStep masks the units, which leaves /etc/fstab as the site wrote it.
func swapStep(s *session.Session, n desired.Node) step.Step {
	return step.Step{
		Name:  "turn swap off",
		Phase: "host",
		Check: step.Unless(func(context.Context) error {
			swapping := strings.Contains(s.Host.Text("/proc/swaps"), "\n") // The first line is a heading.
			if swapping && !n.AllowsSwap() {
				return errors.New("swap is on")
			}
			return nil
		}),
		Apply: func(ctx context.Context) error {
			active, err := s.Host.Units.Active(ctx, swapUnits...)
			if err != nil {
				return err
			}
			var masks []ledger.File
			for _, unit := range append(active, "swap.target") {
				masks = append(masks,
					ledger.File{Path: config.UnitDir + unit, Link: os.DevNull, Restart: []string{config.Reload}})
			}
			if err := s.Write(ctx, masks...); err != nil {
				return err
			}
			_, err = s.Host.Run(ctx, "swapoff", "--all")
			return err
		},
	}
}
