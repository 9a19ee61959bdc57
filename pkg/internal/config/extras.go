package config

import (
	"encoding/json"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

const (
	// Volumes holds the volumes of the extra local-volumes. It is outside every folder that a reset empties.
	Volumes = "/var/lib/local-volumes"
	// PoliciesMetricsPort is where kube-network-policies has its metrics, on loopback.
	PoliciesMetricsPort = 10244
)

// extras is what the extras' templates are filled with. The Config of Volumes is its helper pod.
type extras struct {
	Policies, Metrics, Volumes service
	VolumesDir                 string
}

func describeExtras(c *cluster.Cluster, images map[string]string, describe func([]byte, ...string) service) extras {
	metrics := []string{
		"/metrics-server", "--cert-dir=/tmp", "--secure-port=10250", "--metric-resolution=15s",
		"--kubelet-certificate-authority=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt",
		"--kubelet-preferred-address-types=InternalIP", "--kubelet-use-node-status-port",
	}
	if c.Profile == cluster.CIS {
		metrics = append(metrics, "--tls-min-version=VersionTLS12", "--tls-cipher-suites="+CipherSuites())
	}
	return extras{
		// NRI would only tell it a local pod's address a moment sooner, and takes a privileged container.
		Policies: describe(nil, "/bin/netpol", "--hostname-override=$(NODE_NAME)", "--nfqueue-id=98", "--disable-nri",
			"--metrics-bind-address=127.0.0.1:"+strconv.Itoa(PoliciesMetricsPort)),
		Metrics:    describe(nil, metrics...),
		Volumes:    describe(helperPod(c, images["local-path-helper"])),
		VolumesDir: Volumes,
	}
}

// helperPod is the one that makes or deletes a volume's folder. The provisioner knows its container by name.
func helperPod(c *cluster.Cluster, image string) []byte {
	var pod corev1.Pod
	pod.Name = "helper"
	pod.Spec = corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		PriorityClassName:            "system-node-critical", // A full disk must not keep it from deleting a volume.
		Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		Containers:                   []corev1.Container{{Name: "helper-pod", Image: image}},
	}
	if c.Containerd.SELinux { // It writes to the host's folder.
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{SELinuxOptions: &corev1.SELinuxOptions{Type: "spc_t"}}
	}
	text, _ := json.Marshal(pod) // A pod always encodes.
	return text
}
