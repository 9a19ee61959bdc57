package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Events is a node's part in the events cluster. It follows the kit only as fast as the other nodes allow.
type Events struct {
	// Member is true from when the node starts a member until no API server needs that.
	Member bool `json:"member,omitempty"`
	// User is true while the cluster's record may say that this node's API server needs the events cluster.
	User bool `json:"user,omitempty"`
	// Pointed is true if that API server is to use it, as far as the kit has the field.
	Pointed bool `json:"pointed,omitempty"`
}

// RunsEvents reports whether the node has the unit of the events cluster.
func (n Node) RunsEvents() bool {
	return n.Has(cluster.Etcd) && (n.Cluster.Etcd.SeparateEvents || n.Events.Member)
}

// UsesEvents reports whether the node's API server stores events in the events cluster.
func (n Node) UsesEvents() bool { return n.Cluster.Etcd.SeparateEvents && n.Events.Pointed }

// etcdUnits lists the node's units that run etcd.
func (n Node) etcdUnits() []string {
	if n.RunsEvents() {
		return []string{Etcd, EtcdEvents}
	}
	return []string{Etcd}
}

const overridesFlag = "etcd-servers-overrides"

// eventsOverride is empty unless the node uses the events cluster. It also covers
// events.k8s.io, whose events the API server stores with the core group's.
func (n Node) eventsOverride() string {
	if !n.UsesEvents() {
		return ""
	}
	var urls []string
	for _, member := range n.Cluster.With(cluster.Etcd) {
		urls = append(urls, etcd.ClientURL(etcd.Events(member.Address)))
	}
	slices.Sort(urls)
	return "/events#" + strings.Join(urls, ";")
}

// withOverride puts an override before the user's own, since the health checks are named by their place.
func withOverride(users cluster.Args, override string) cluster.Args {
	if override == "" {
		return users
	}
	args := cluster.Args{}
	maps.Copy(args, users)
	args[overridesFlag] = strings.TrimSuffix(override+","+users[overridesFlag], ",")
	return args
}

// listWithOverride does the same for kubeadm's list. It leaves one such flag, as kubeadm may reorder several.
func listWithOverride(list []arg, override string) []arg {
	if override == "" {
		return list
	}
	var others []arg
	for _, a := range list {
		if a.Name != overridesFlag {
			others = append(others, a)
		} else if a.Value != "" {
			override += "," + a.Value
		}
	}
	return append(others, arg{overridesFlag, override})
}

// eventsProbesPatch keeps the kubelet from killing an API server while the events cluster is away.
func eventsProbesPatch() []byte {
	const patch = `spec:
  containers:
    - name: %s
      startupProbe: {httpGet: {path: %[2]q}}
      livenessProbe: {httpGet: {path: %[2]q}}
      readinessProbe: {httpGet: {path: %[3]q}}
`
	return fmt.Appendf(nil, patch, APIServer, kube.LivePath, kube.ReadyPath)
}
