package containerd

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Process is the first process of a running container.
type Process struct {
	Pod string
	// PID is the host's number for it.
	PID     int
	Started time.Time
}

// Processes lists those of the running containers of a name in kube-system.
func (c *Client) Processes(ctx context.Context, container string) (found []Process, err error) {
	list, err := c.runtime().ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{
		State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING},
		LabelSelector: map[string]string{
			"io.kubernetes.container.name": container,
			"io.kubernetes.pod.namespace":  "kube-system",
		},
	}})
	if err != nil {
		return nil, fmt.Errorf("list containers: %w", err)
	}
	for _, running := range list.Containers {
		status, err := c.runtime().ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: running.Id, Verbose: true})
		if err != nil {
			return nil, fmt.Errorf("describe the container %s: %w", container, err)
		}
		var info struct { // CRI leaves this part to the runtime.
			PID int `json:"pid"`
		}
		if err := json.Unmarshal([]byte(status.GetInfo()["info"]), &info); err != nil {
			return nil, fmt.Errorf("read containerd's description of %s: %w", container, err)
		}
		started := time.Unix(0, status.GetStatus().GetStartedAt())
		found = append(found, Process{running.Labels["io.kubernetes.pod.name"], info.PID, started})
	}
	return found, nil
}
