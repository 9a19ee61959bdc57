package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/balancer"
	"github.com/kubeferry/kubeferry/internal/node/probe"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/agent"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/remote"
	"github.com/kubeferry/kubeferry/pkg/node/internal/service"
	"github.com/kubeferry/kubeferry/pkg/node/internal/virtualip"
)

// Serve runs one of the programs that a node starts itself:
// "balancer", "agent", "bundles", "orders", "upgrade" or "probe",
// or "virtual-ip=ADDRESS", "health-port=PORT" or "metrics=PORT".
func Serve(ctx context.Context, name string, log io.Writer) error {
	host.ReleaseMemory()
	h := host.Local()
	defer h.Close()
	name, setting, _ := strings.Cut(name, "=")
	switch name {
	case "balancer":
		host.UseOneCore()
		opts := balancer.Options{Address: config.BalancerAddress,
			ConfigFile: config.BalancerConfig, HoldFile: component.HoldFile}
		return balancer.Serve(ctx, opts, ui.New(log))
	case "agent":
		host.UseOneCore()
		agent.Serve(ctx, h, log)
		return nil
	case "bundles":
		v := service.New(h, log, func(ctx context.Context) ([]byte, error) { return statusApart(ctx, h) })
		defer v.Close()
		return v.Serve(ctx)
	case "orders":
		return remote.Work(ctx, h, log)
	case remote.TakeOverService:
		return remote.TakeOver(ctx, h, log)
	case component.VirtualIPService:
		return virtualip.Serve(ctx, h, setting, log)
	case component.HealthPortService:
		return serveHealthPort(ctx, h, setting)
	case component.MetricsService:
		return serveMetrics(ctx, h, setting, log)
	case "probe":
		return probe.Serve(ctx)
	}
	return fmt.Errorf("there is no service %q", name)
}

// statusApart runs `status` in a process of its own, whose memory then goes back to the host.
func statusApart(ctx context.Context, h host.Host) ([]byte, error) {
	status, err := h.Run(ctx, config.Bin+"nodeinstall", "status", "--json")
	if json.Valid(status) { // It also fails when it has found something.
		return status, nil
	}
	return nil, cmp.Or(err, errors.New("`nodeinstall status` printed no result"))
}
