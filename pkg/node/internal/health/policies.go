package health

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/probe"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/extras"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	profileLabel = "kubeferry.io/profile"
	// enforcerPatience is the time for a policy to take effect, where nothing is known to enforce it.
	enforcerPatience = 15 * time.Second
)

// policyTests forbid calls that have just worked, and try them again. That judges any enforcer alike.
// There is no test for a cluster that has neither the extra nor a policy of the site's.
func policyTests(ctx context.Context, s *session.Session, api kube.API, pods []corev1.Pod) []Test {
	const name = "network policies"
	policies, err := api.NetworkPolicies(ctx)
	if err != nil {
		return []Test{resultOf(name, err)}
	}
	policies = slices.DeleteFunc(policies, func(p networkingv1.NetworkPolicy) bool {
		return p.Labels[profileLabel] != "" || p.Labels[checkLabel] != ""
	})
	n := s.Node()
	hasExtra := extras.EnforcesHere(s, n)
	if len(policies) == 0 && (!hasExtra || s.State.Target != "") {
		return nil
	}
	mayEnforce := hasExtra || !component.HasFlannel(n)
	if opener := opensEgress(policies, pods[0]); opener != "" && mayEnforce {
		s.Out.Linef("note: NetworkPolicies were not tested, as kube-system/%s allows the test's pods to call out", opener)
		return nil
	}
	w := step.Wait{For: "a NetworkPolicy to take effect", Probe: func(ctx context.Context) error {
		return callsAreBlocked(ctx, s, pods, policies)
	}}
	if !mayEnforce {
		w.Limit = enforcerPatience
	}
	return []Test{resultOf(name, underPolicy(ctx, api, pods[0], func() error { return s.Run.Until(ctx, w) }))}
}

// opensEgress names a policy that may let a pod call out. Policies add up, so none could then forbid that.
func opensEgress(policies []networkingv1.NetworkPolicy, pod corev1.Pod) string {
	for _, p := range policies {
		selector, err := metav1.LabelSelectorAsSelector(&p.Spec.PodSelector)
		allows := len(p.Spec.Egress) > 0 && slices.Contains(p.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		if err == nil && allows && p.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels)) {
			return p.Name
		}
	}
	return ""
}

// underPolicy runs a test while the pods of one run may call nobody. They still answer this node.
func underPolicy(ctx context.Context, api kube.API, pod corev1.Pod, test func() error) error {
	var p networkingv1.NetworkPolicy
	p.TypeMeta = metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"}
	p.Name = "kubeferry-check-" + pod.Labels[checkLabel]
	p.Namespace = pod.Namespace
	p.Labels = map[string]string{checkLabel: pod.Labels[checkLabel]}
	p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}}
	p.Spec.PodSelector.MatchLabels = p.Labels
	p.Spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}
	text, _ := json.Marshal([]networkingv1.NetworkPolicy{p}) // A policy always encodes.
	objects, err := kube.ParseList(text, p.Namespace, "check")
	if err != nil {
		return err
	}
	if err := api.Apply(ctx, objects[0]); err != nil {
		return err
	}
	err = test()
	_ = api.Remove(ctx, objects[0].Ref()) // If it stays, it goes with its pod.
	return err
}

func callsAreBlocked(
	ctx context.Context, s *session.Session, pods []corev1.Pod, policies []networkingv1.NetworkPolicy,
) error {
	answers := make([]error, len(pods))
	// A blocked call takes seconds, so all are made at once.
	_ = parallel.Each(ctx, len(pods), pods, func(i int, from corev1.Pod) error {
		answers[i] = s.Host.Peers.AskProbe(ctx, from.Status.PodIP, pods[(i+1)%len(pods)].Status.PodIP)
		return nil
	})
	for i, answer := range answers {
		switch node := pods[i].Spec.NodeName; {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(answer, probe.ErrUnreachable):
			return fmt.Errorf("on %s: %w", node, answer)
		case answer == nil:
			return notEnforced(s, node, policies)
		}
	}
	return nil
}

func notEnforced(s *session.Session, node string, policies []networkingv1.NetworkPolicy) error {
	cause := fmt.Errorf("NetworkPolicies are not enforced: a pod on %s made a call that one forbids", node)
	if len(policies) > 0 {
		cause = fmt.Errorf("%w; the cluster has %d, such as %s/%s",
			cause, len(policies), policies[0].Namespace, policies[0].Name)
	}
	switch n := s.Node(); {
	case component.EnforcesPolicies(n, n.ControlPlane):
		return step.Advise(cause, "run `nodeinstall status` and `nodeinstall preflight` on %s", node)
	case component.HasFlannel(n):
		return step.Advise(cause, "add network-policies to extras in bundle.yaml, build it and run "+
			"`nodeinstall cluster upgrade BUNDLE`; or delete the policies")
	}
	return step.Advise(cause, "have the pod network's add-on enforce them, or delete the policies")
}
