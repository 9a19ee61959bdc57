package fake

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
)

// The control plane's static pods.
const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
)

var controlPlane = []string{apiServer, controllerManager, scheduler}

type kubeadmComponent struct {
	ExtraArgs []struct{ Name, Value string }
}

type kubeadmConfig struct {
	KubernetesVersion                       string
	APIServer, ControllerManager, Scheduler kubeadmComponent
	Etcd                                    struct{ External struct{ Endpoints []string } }
}

// memo remembers a pure function's results across worlds, most of which hold the same few files.
func memo[T any](parse func([]byte) T) func([]byte) T {
	var results sync.Map
	return func(data []byte) T {
		result, known := results.Load(string(data))
		if !known {
			result = parse(data)
			results.Store(string(data), result)
		}
		return result.(T)
	}
}

var parseKubeadmConfig = memo(func(data []byte) (config kubeadmConfig) {
	_ = yaml.Unmarshal(data, &config) // It reads the first document. A malformed one has no version.
	return config
})

// kubeadm writes the control plane's pods into dir, as its dry run does. It applies no patches.
func (m *Machine) kubeadm(dir string, given flags) error {
	config := memfs.Parse(m.disk, path.Join(dir, given["config"]), parseKubeadmConfig)
	if config.KubernetesVersion == "" {
		return errors.New("invalid configuration")
	}
	for i, component := range []kubeadmComponent{config.APIServer, config.ControllerManager, config.Scheduler} {
		name := controlPlane[i]
		words := []string{name}
		if name == apiServer {
			words = append(words, "--etcd-servers="+strings.Join(config.Etcd.External.Endpoints, ","))
		}
		for _, arg := range component.ExtraArgs {
			words = append(words, "--"+arg.Name+"="+arg.Value)
		}
		line, _ := json.Marshal(words) // They are strings.
		m.disk.Put(path.Join(dir, name+".yaml"), fmt.Sprintf(podManifest, name, line, config.KubernetesVersion))
	}
	return nil
}

const podManifest = `apiVersion: v1
kind: Pod
metadata: {name: %s, namespace: kube-system}
spec: {containers: [{name: %[1]s, command: %[2]s, image: "registry.k8s.io/%[1]s:%[3]s"}]}
`
