//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

// vmWorld has virtual machines of a profile. With KVM=1 in the environment they are not emulated.
func vmWorld(t *testing.T, profile string, releases ...lab.Release) *world {
	if os.Getenv("VM") != "1" {
		t.Skip("make e2e-vm runs it")
	}
	w := newWorld(t, releases...)
	w.vm = &lab.VM{Profile: profile, KVM: os.Getenv("KVM") == "1"}
	return w
}

// plainClusterFile has none of the settings that containers need.
func plainClusterFile(hosts ...string) string {
	text := strings.Replace(rig.ClusterFile(hosts...), rig.Settings, "", 1)
	if len(hosts) == 1 {
		return strings.Replace(text, "control-plane]", "control-plane, worker]", 1)
	}
	return text
}

// settled waits for a host that has booted to run its pods again. It asks from
// outside, since a command on an emulated host would hold up what it waits for.
func (w *world) settled(host string) {
	w.Helper()
	bootID := strings.TrimSpace(w.sh(host, "cat /proc/sys/kernel/random/boot_id"))
	booted, err := time.Parse(time.RFC3339, strings.TrimSpace(w.sh(host, `date -d "$(uptime -s)" -Iseconds`)))
	w.must(err)
	w.eventually("the pods of "+host, func() error {
		var node corev1.Node
		if err := w.get("/api/v1/nodes/"+host, &node); err != nil {
			return err
		}
		if node.Status.NodeInfo.BootID != bootID {
			return errors.New("its kubelet has not reported since the boot")
		}
		var pods corev1.PodList
		if err := w.get("/api/v1/namespaces/kube-system/pods", &pods); err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if !kube.PodReady(pod) || pod.Spec.NodeName == host && !startedAfter(pod, booted) {
				return fmt.Errorf("%s is not ready", pod.Name)
			}
		}
		return kube.NodeReady(node)
	})
}

// startedAfter tells a pod's new status from the one that it had when its host went down.
func startedAfter(pod corev1.Pod, moment time.Time) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Running != nil && c.State.Running.StartedAt.After(moment)
	})
}

// get reads an object from cp1's API server.
func (w *world) get(path string, object any) error {
	client := w.adminClient()
	client.Timeout = time.Minute
	defer client.CloseIdleConnections()
	url := "https://" + w.lab.Host("cp1").Address + ":6443" + path
	request, _ := http.NewRequestWithContext(w.Context(), http.MethodGet, url, nil)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return json.NewDecoder(response.Body).Decode(object)
}

// survives runs commands, or with none reboots every host, and then tests the cluster.
func (w *world) survives(commands string) {
	w.Helper()
	if commands != "" {
		w.all(commands)
	} else {
		for _, h := range w.lab.Hosts() {
			w.must(h.Reboot(w.Context()))
			w.settled(h.Name)
		}
	}
	w.healthy()
	w.check("cp1", len(w.lab.Hosts()))
}
