package extras

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/node/firewall"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// packetQueues has a line for each queue that a program reads.
const packetQueues = "/proc/net/netfilter/nfnetlink_queue"

// Inspect says which extras do not work, as far as this node can see, and what else is worth knowing of them.
func Inspect(ctx context.Context, s *session.Session, n desired.Node) (faults []step.Change, notes []string) {
	if !s.State.Installed || s.State.Target != "" { // They come and go in the middle of an upgrade.
		return nil, nil
	}
	switch {
	case !component.HasExtra(n, catalog.NetworkPolicies):
	case !component.HasFlannel(n):
		notes = append(notes, "the extra network-policies is left out, as NetworkPolicies are up to the site's pod network")
	case EnforcesHere(s, n):
		faults = step.Unless(func(context.Context) error { return enforcerWorks(s, n) })(ctx)
	}
	k := newKeeper(s, n)
	for _, extra := range k.wanted {
		faults = append(faults, step.Unless(s.WithAPI(func(ctx context.Context, api kube.API) error {
			rival, err := k.runs(ctx, api, extra)
			if rival != "" {
				notes = append(notes, fmt.Sprintf("the extra %s is left out, as the site has its own %s", extra, rival))
			}
			return err
		}))(ctx)...)
	}
	for i := range faults {
		faults[i].Step = "extras"
	}
	return faults, notes
}

// EnforcesHere reports whether this node is meant to enforce NetworkPolicies with the extra.
func EnforcesHere(s *session.Session, n desired.Node) bool {
	return component.EnforcesPolicies(n, n.ControlPlane) && !slices.Contains(s.Waived(), preflight.QueueCheck)
}

// enforcerWorks asks the kernel, since the pod stays ready without its rules, and they let all pass without it.
func enforcerWorks(s *session.Session, n desired.Node) error {
	isItsChain := func(chain string) bool { return strings.Contains(chain, "/"+firewall.PoliciesTable+"/") }
	var cause string
	switch {
	case s.Host.Text(packetQueues) == "":
		cause = "kube-network-policies does not read the packets' queue"
	case !slices.ContainsFunc(s.Host.Network.Chains(), isItsChain):
		cause = "the nftables table " + firewall.PoliciesTable + " is missing"
	default:
		return nil
	}
	return step.Advise(errors.New("this node does not enforce NetworkPolicies: "+cause),
		"if that lasts, restart its pod from a control plane: "+
			"`kubectl -n kube-system delete pod -l k8s-app=kube-network-policies --field-selector spec.nodeName=%s`", n.Name)
}

// runs says what an extra has yet to do, or else what it stands back for. Each node judges a DaemonSet's pod itself.
func (k keeper) runs(ctx context.Context, api kube.API, extra string) (rival string, _ error) {
	if inCharge, err := k.isInCharge(ctx, api); !inCharge {
		return "", err
	}
	objects, err := k.objects(extra)
	if err != nil {
		return "", err
	}
	if rival, err := findRival(ctx, api, objects); rival != "" || err != nil {
		return rival, err
	}
	namespace := metav1.NamespaceSystem
	for _, o := range objects {
		if o.GetKind() == "Deployment" {
			namespace = o.GetNamespace()
		} else if o.GetKind() != "APIService" && !isClass(o) {
			continue
		}
		if err := settled(ctx, api, o, namespace, extra); err != nil {
			return "", err
		}
	}
	return "", nil
}

func settled(ctx context.Context, api kube.API, o kube.Object, namespace, extra string) error {
	live, err := api.Metadata(ctx, o.Ref())
	if err != nil {
		return step.Unknown(err)
	}
	if live == nil {
		return step.Advise(fmt.Errorf("the extra %s lacks its %s", extra, o), "run `nodeinstall repair` here")
	}
	if err := api.Settled(ctx, o.Ref()); err != nil {
		return step.Advise(fmt.Errorf("the extra %s is not ready: %w", extra, err),
			"it needs up to a minute after a start; if that lasts, see why with "+
				"`kubectl -n %s describe pods -l k8s-app=%s` and `kubectl -n %[1]s logs -l k8s-app=%[2]s`", namespace, extra)
	}
	return nil
}

// Tests are the waits of `check` for the extras, but for the policies, which take its pods.
func Tests(s *session.Session, n desired.Node) (waits []step.Wait) {
	k := newKeeper(s, n)
	for _, extra := range k.wanted {
		if extra == catalog.NetworkPolicies || s.State.Target != "" {
			continue
		}
		waits = append(waits, step.Wait{For: extra, Probe: s.WithAPI(func(ctx context.Context, api kube.API) error {
			if _, err := k.runs(ctx, api, extra); err != nil || extra != catalog.MetricsServer {
				return err
			}
			return everyNodeHasMetrics(ctx, s, api)
		})})
	}
	return waits
}

// everyNodeHasMetrics finds a kubelet that metrics-server cannot reach or trust. It is ready with any one.
func everyNodeHasMetrics(ctx context.Context, s *session.Session, api kube.API) error {
	nodes, err := record.OwnNodes(ctx, s)
	if err != nil {
		return err
	}
	measured, err := api.List(ctx, kube.Ref{APIVersion: "metrics.k8s.io/v1beta1", Kind: "NodeMetrics"}, "")
	if err != nil {
		return fmt.Errorf("read the nodes' metrics: %w", err)
	}
	var lacking []string
	for _, node := range nodes {
		isIts := func(m metav1.ObjectMeta) bool { return m.Name == node.Name }
		if kube.NodeReady(node) == nil && !slices.ContainsFunc(measured, isIts) {
			lacking = append(lacking, node.Name)
		}
	}
	if len(lacking) > 0 {
		return step.Advise(fmt.Errorf("there are no metrics of %s", strings.Join(lacking, ", ")),
			"see why with `kubectl -n kube-system logs -l k8s-app=metrics-server`")
	}
	return nil
}
