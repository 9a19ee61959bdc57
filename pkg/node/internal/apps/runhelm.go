package apps

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/helm"
)

func (b bundle) releaseLimit() time.Duration {
	if b.mode == Attempt {
		return releaseAttemptLimit
	}
	return 0
}

func (b bundle) openHelm(ctx context.Context, name, namespace string) (*helm.Client, error) {
	timeout := b.s.Run.Timeout
	if limit := b.releaseLimit(); limit > 0 {
		timeout = min(timeout, b.s.Run.Slack.Stretch(limit))
	}
	return helm.Open(ctx, b.s, b.root, name, namespace, timeout)
}

func (r *release) watch(ctx context.Context, do func(context.Context) error) error {
	return r.watchHelm(ctx, r.Name, r.Namespace, secrets{r.site}, do)
}

// watchHelm says why Helm is waiting, which Helm does not.
func (b bundle) watchHelm(
	ctx context.Context, name, namespace string, h secrets, do func(context.Context) error,
) error {
	running, done := context.WithCancel(ctx)
	watching := make(chan struct{})
	go func() {
		defer close(watching)
		busy := func(context.Context) error {
			return errors.New("its objects are being applied, or its hooks are running")
		}
		// Helm has its own limit for each hook.
		explain := h.explain(b.s, kube.InNamespaces(namespace))
		_ = b.s.Run.Until(running, step.Wait{For: "Helm release " + name, Probe: busy, Explain: explain})
	}()
	err := do(ctx)
	done()
	<-watching
	if _, isRefusal := errors.AsType[*helm.Refusal](err); err == nil || isRefusal || ctx.Err() != nil {
		return err
	}
	if troubles := h.explain(b.s, kube.AnyPod)(ctx); troubles != "" {
		return fmt.Errorf("%w\n%s", h.hide(err), troubles)
	}
	return h.hide(err)
}
