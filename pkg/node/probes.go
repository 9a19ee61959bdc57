package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/probe"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// probePods puts a pod on every Ready node, and has each call the next.
func (m *machine) probePods(ctx context.Context, api *kube.Client) error {
	nodes, err := api.Nodes(ctx, "")
	if err := errors.Join(err, m.loadBundles(ctx)); err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(n corev1.Node) bool { return kube.NodeReady(n) != nil })
	run := strings.ToLower(rand.Text()[:8])
	pods := kube.PodPath(metav1.NamespaceSystem, "")
	mine := pods + "?labelSelector=kubeferry.io/check%3D" + run
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = api.Delete(ctx, mine) // Any that stay end by their deadline.
	}()
	pause := config.Images(m.share(m.state.Node))["pause"]
	if err := parallel.Each(ctx, 8, nodes, func(_ int, n corev1.Node) error { return api.Create(ctx, pods, probePod(run, n.Name, pause)) }); err != nil {
		return err
	}
	return m.run.Until(ctx, step.Wait{For: "a pod on each node to call the next", Explain: m.explainPods, Probe: func(ctx context.Context) error {
		var list corev1.PodList
		if err := api.Get(ctx, mine, &list); err != nil {
			return err
		}
		if i := slices.IndexFunc(list.Items, func(p corev1.Pod) bool { return !kube.PodReady(p) }); i >= 0 {
			return fmt.Errorf("the pod on %s has not started", list.Items[i].Spec.NodeName)
		}
		return parallel.Each(ctx, 32, list.Items, func(i int, from corev1.Pod) error {
			to := list.Items[(i+1)%len(list.Items)]
			if err := probe.Ask(ctx, from.Status.PodIP, to.Status.PodIP); err != nil {
				return fmt.Errorf("from %s to %s: %w", from.Spec.NodeName, to.Spec.NodeName, err)
			}
			return nil
		})
	}})
}

// probePod runs the node's own nodeinstall in the pause image, so that a bundle needs no image for it.
func probePod(run, node, pause string) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "kubeferry-check-", Labels: map[string]string{"kubeferry.io/check": run}},
		Spec: corev1.PodSpec{
			NodeName: node, RestartPolicy: corev1.RestartPolicyNever, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			ActiveDeadlineSeconds: new(int64(1800)), TerminationGracePeriodSeconds: new(int64(0)), AutomountServiceAccountToken: new(false),
			Volumes: []corev1.Volume{{Name: "program", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: config.Bin + "nodeinstall"}}}},
			Containers: []corev1.Container{{
				Name: "probe", Image: pause, ImagePullPolicy: corev1.PullNever, Command: []string{"/nodeinstall", "serve", "probe"},
				VolumeMounts: []corev1.VolumeMount{{Name: "program", MountPath: "/nodeinstall", ReadOnly: true}},
			}},
		},
	}
}
