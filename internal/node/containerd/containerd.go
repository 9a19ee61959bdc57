// Package containerd loads images into containerd and looks at it through CRI,
// as the kubelet does.
package containerd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kubeferry/kubeferry/internal/parallel"
)

// Endpoint is where containerd listens.
const Endpoint = "unix:///run/containerd/containerd.sock"

// Client connects on first use, and again after containerd restarts.
type Client struct {
	once sync.Once
	conn *grpc.ClientConn
}

func (c *Client) connection() *grpc.ClientConn {
	c.once.Do(func() {
		const retry = 50 * time.Millisecond
		params := grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: retry, Multiplier: 1, MaxDelay: retry},
			MinConnectTimeout: 5 * time.Second,
		}
		// It fails only for a malformed endpoint or option, and these are constants.
		c.conn, _ = grpc.NewClient(Endpoint,
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithConnectParams(params))
	})
	return c.conn
}

func (c *Client) runtime() cri.RuntimeServiceClient {
	return cri.NewRuntimeServiceClient(c.connection())
}

func (c *Client) images() cri.ImageServiceClient { return cri.NewImageServiceClient(c.connection()) }

// Close drops the connection.
func (c *Client) Close() { _ = c.connection().Close() }

// Ready says why containerd does not answer.
func (c *Client) Ready(ctx context.Context) error {
	if _, err := c.runtime().Version(ctx, &cri.VersionRequest{}); err != nil {
		return fmt.Errorf("containerd does not answer: %w", err)
	}
	return nil
}

// Pod is a static pod's state.
type Pod struct {
	Running     bool
	Annotations map[string]string
	// Crashes counts the times its container was started again.
	Crashes uint32
	LogPath string
	// Failure is why the runtime could not start it. It then has no log.
	Failure string
}

// StaticPod describes the newest container of a name in kube-system. If there is none, the Pod is zero.
func (c *Client) StaticPod(ctx context.Context, name string) (Pod, error) {
	list, err := c.runtime().ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{
		LabelSelector: map[string]string{"io.kubernetes.container.name": name, "io.kubernetes.pod.namespace": "kube-system"},
	}})
	if err != nil {
		return Pod{}, fmt.Errorf("list containers: %w", err)
	}
	var newest *cri.Container
	for _, container := range list.Containers {
		if container.CreatedAt > newest.GetCreatedAt() {
			newest = container
		}
	}
	if newest == nil {
		return Pod{}, nil
	}
	status, err := c.runtime().ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: newest.Id})
	sandbox, sandboxErr := c.runtime().PodSandboxStatus(ctx,
		&cri.PodSandboxStatusRequest{PodSandboxId: newest.PodSandboxId})
	return Pod{
		Running: newest.State == cri.ContainerState_CONTAINER_RUNNING, Crashes: newest.GetMetadata().GetAttempt(),
		Annotations: sandbox.GetStatus().GetAnnotations(), LogPath: status.GetStatus().GetLogPath(),
		Failure: status.GetStatus().GetMessage(),
	}, errors.Join(err, sandboxErr)
}

// Pods is a kind of pod.
type Pods int

// The kinds of pod.
const (
	AllPods Pods = iota
	ControlPlanePods
	OtherPods
	FlannelPod
)

func (p Pods) include(pod *cri.PodSandbox) bool {
	namespace := pod.GetMetadata().GetNamespace()
	controlPlane := pod.Labels["tier"] == "control-plane" && namespace == "kube-system"
	switch p {
	case ControlPlanePods:
		return controlPlane
	case OtherPods:
		return !controlPlane
	case FlannelPod:
		return pod.Labels["app"] == "flannel" && namespace == "kube-flannel"
	default:
		return true
	}
}

// RemovePods stops and removes the pods of a kind, which releases their networks.
func (c *Client) RemovePods(ctx context.Context, which Pods) error {
	list, err := c.runtime().ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	if err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	list.Items = slices.DeleteFunc(list.Items, func(pod *cri.PodSandbox) bool { return !which.include(pod) })
	return parallel.Each(ctx, 8, list.Items, func(_ int, pod *cri.PodSandbox) error {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		_, err := c.runtime().StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.Id})
		if err == nil {
			_, err = c.runtime().RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: pod.Id})
		}
		if err != nil {
			return fmt.Errorf("remove pod %s: %w", pod.GetMetadata().GetName(), err)
		}
		return nil
	})
}
