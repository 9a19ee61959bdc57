package node

import (
	"context"
	"fmt"
	"io"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/balancer"
	"github.com/kubeferry/kubeferry/internal/node/probe"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/agent"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
)

// Serve runs one of the programs that a node starts itself: "balancer", "agent" or "probe".
func Serve(ctx context.Context, name string, log io.Writer) error {
	host.ReleaseProgram()
	switch name {
	case "balancer":
		opts := balancer.Options{Address: config.BalancerAddress,
			ConfigFile: config.BalancerConfig, HoldFile: component.HoldFile}
		return balancer.Serve(ctx, opts, ui.New(log))
	case "agent":
		h := host.Local()
		defer h.Close()
		agent.Serve(ctx, h, log)
		return nil
	case "probe":
		return probe.Serve(ctx)
	}
	return fmt.Errorf("there is no service %q", name)
}
