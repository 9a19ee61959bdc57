package component

import (
	"fmt"
	"sync"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

func controlPlane(n desired.Node) List {
	if !n.Has(cluster.ControlPlane) {
		return nil
	}
	api := staticPod(n, config.APIServer, "api", n.Cluster.API.ExtraArgs, 6443)
	api.Ready = ServesAPI
	api.Opens = []string{config.APIPort + "/tcp"}
	api.Calls = []string{"2379-2380/tcp", "10250/tcp", config.APIPort + "/tcp"}
	if n.Cluster.Etcd.SeparateEvents {
		api.Calls = append(api.Calls, eventsPorts)
	}
	api.Objects = "access"
	return List{
		api,
		staticPod(n, config.ControllerManager, "controllerManager", n.Cluster.ControllerManager.ExtraArgs, 10257),
		staticPod(n, config.Scheduler, "scheduler", n.Cluster.Scheduler.ExtraArgs, 10259),
	}
}

func staticPod(n desired.Node, name, section string, args cluster.Args, port int) Component {
	return Component{
		Name:  name,
		Stage: ControlPlane,
		Files: sync.OnceValues(func() ([]ledger.File, error) {
			if n.Pods[name] == "" {
				return nil, fmt.Errorf("%s%s.yaml is missing; kubeadm will make it", config.Manifests, name)
			}
			f, err := config.StaticPod(name, n.Pods[name], n.Credentials)
			return []ledger.File{f}, err
		}),
		Guarded: true,
		Flags:   Flags{Section: section, Args: args, InImage: true, Exit: "--help"},
		Listens: []int{port},
		PodLogs: "kube-system_" + name,
	}
}
