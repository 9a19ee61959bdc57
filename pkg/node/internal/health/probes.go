package health

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const checkLabel = "kubeferry.io/check"

// podTests are those that take a pod on every Ready node.
func podTests(ctx context.Context, s *session.Session) []Test {
	const traffic = "pod-to-pod traffic"
	api, err := s.Clients.API()
	if err != nil {
		return []Test{resultOf(traffic, err)}
	}
	run := strings.ToLower(rand.Text()[:8])
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = api.DeletePods(ctx, metav1.NamespaceSystem, checkLabel+"="+run) // Any that stay end by their deadline.
	}()
	pods, err := probePods(ctx, s, api, run)
	tests := []Test{resultOf(traffic, err)}
	if err != nil || len(pods) == 0 { // Calls that fail anyway say nothing of a policy.
		return tests
	}
	return append(tests, policyTests(ctx, s, api, pods)...)
}

// probePods puts a pod on every Ready node, and has each call the next.
func probePods(ctx context.Context, s *session.Session, api kube.API, run string) (pods []corev1.Pod, _ error) {
	nodes, err := record.OwnNodes(ctx, s)
	if err != nil {
		return nil, err
	}
	nodes = slices.DeleteFunc(nodes, func(n corev1.Node) bool { return kube.NodeReady(n) != nil })
	pause := config.Images(s.Bundles.Share(s.State.Node))["pause"]
	err = parallel.Each(ctx, 8, nodes, func(_ int, n corev1.Node) error {
		pod := probePod(run, n.Name, pause)
		if s.Kit.Cluster.Containerd.SELinux { // A confined container may not run the host's program.
			pod.Spec.SecurityContext = &corev1.PodSecurityContext{SELinuxOptions: &corev1.SELinuxOptions{Type: "spc_t"}}
		}
		return api.CreatePod(ctx, pod)
	})
	if err != nil {
		return nil, err
	}
	err = s.Run.Until(ctx, step.Wait{
		For:     "a pod on each node to call the next",
		Explain: s.Clients.ExplainPods(kube.Labelled(checkLabel, run)),
		Probe: func(ctx context.Context) (err error) {
			pods, err = api.LabelledPods(ctx, metav1.NamespaceSystem, checkLabel+"="+run)
			if err != nil {
				return err
			}
			return callAround(ctx, s.Host.Peers, pods)
		},
	})
	return pods, err
}

func callAround(ctx context.Context, peers host.Peers, pods []corev1.Pod) error {
	if i := slices.IndexFunc(pods, func(p corev1.Pod) bool { return !kube.PodReady(p) }); i >= 0 {
		return fmt.Errorf("the pod on %s has not started", pods[i].Spec.NodeName)
	}
	return parallel.Each(ctx, 32, pods, func(i int, from corev1.Pod) error {
		to := pods[(i+1)%len(pods)]
		if err := peers.AskProbe(ctx, from.Status.PodIP, to.Status.PodIP); err != nil {
			return fmt.Errorf("from %s to %s: %w", from.Spec.NodeName, to.Spec.NodeName, err)
		}
		return nil
	})
}

// probePod runs the node's own nodeinstall in the pause image, so that a bundle needs no image for it.
func probePod(run, node, pause string) corev1.Pod {
	program := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: config.Bin + "nodeinstall"}}
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "kubeferry-check-",
			Namespace:    metav1.NamespaceSystem,
			Labels:       map[string]string{checkLabel: run},
		},
		Spec: corev1.PodSpec{
			NodeName:                      node,
			RestartPolicy:                 corev1.RestartPolicyNever,
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			ActiveDeadlineSeconds:         new(int64(1800)),
			TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken:  new(false),
			Volumes:                       []corev1.Volume{{Name: "program", VolumeSource: program}},
			Containers: []corev1.Container{{
				Name:            "probe",
				Image:           pause,
				ImagePullPolicy: corev1.PullNever,
				Command:         []string{"/nodeinstall", "serve", "probe"},
				VolumeMounts:    []corev1.VolumeMount{{Name: "program", MountPath: "/nodeinstall", ReadOnly: true}},
			}},
		},
	}
}
