package site

import (
	"cmp"
	"net"
	"reflect"
	"slices"

	"github.com/kubeferry/kubeferry/internal/site/inventory"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// settings imports the variables that describe the whole cluster.
func (im *importer) settings() {
	c := &im.c
	c.Network.Pods, _ = clusterValue[string](im, "kube_pods_subnet", "network.pods")
	c.Network.Services, _ = clusterValue[string](im, "kube_service_addresses", "network.services")
	c.DNS.Upstreams, _ = clusterValue[[]string](im, "upstream_dns_servers", "dns.upstreams")
	c.API.Names, _ = clusterValue[[]string](im, "supplementary_addresses_in_ssl_keys", "api.names")
	im.domain()
	im.networkPlugin()
	im.balancer()
}

// clusterValue reads the variable for a field of the cluster. If its value cannot be known, a note says so.
func clusterValue[T any](im *importer, name, field string) (value T, known bool) {
	im.used[name] = true
	hosts := im.hostsThatDecide(name)
	if len(hosts) == 0 {
		return value, true
	}
	value, err := inventory.Get[T](hosts[0].vars, name)
	if err != nil {
		im.notef("left out %s, because %v; set %s by hand", name, err, field)
		return value, false
	}
	for _, h := range hosts[1:] {
		if other, _ := inventory.Get[T](h.vars, name); !reflect.DeepEqual(other, value) {
			im.notef("%s has the %s %v, but %s has %v; %s comes from %[1]s", hosts[0].name, name, value, h.name, other, field)
			break
		}
	}
	return value, true
}

// hostsThatDecide returns the hosts that set a variable, with control planes first.
// Hosts that only run etcd do not get k8s_cluster's variables, so they count only if no other has it.
func (im *importer) hostsThatDecide(name string) []importedHost {
	var planes, workers, others []importedHost
	for _, h := range im.hosts {
		switch {
		case !h.vars.Has(name):
		case slices.Contains(h.roles, cluster.ControlPlane):
			planes = append(planes, h)
		case slices.Contains(h.roles, cluster.Worker):
			workers = append(workers, h)
		default:
			others = append(others, h)
		}
	}
	if len(planes)+len(workers) == 0 {
		return others
	}
	return slices.Concat(planes, workers)
}

func (im *importer) domain() {
	domain, known := clusterValue[string](im, "dns_domain", "network.domain")
	if known && domain == "" { // Kubespray's DNS domain defaults to the cluster's name.
		domain, _ = clusterValue[string](im, "cluster_name", "network.domain")
	}
	im.used["cluster_name"] = true
	im.c.Network.Domain = domain
}

func (im *importer) networkPlugin() {
	network := &im.c.Network
	plugin, known := clusterValue[string](im, "kube_network_plugin", "network.plugin")
	switch {
	case !known:
		network.Plugin = "none"
		im.notef("network.plugin is none until you change it, so pods would have no network")
	case plugin == "":
		im.notef("found no kube_network_plugin, so the cluster gets flannel, where Kubespray's default is calico; " +
			"flannel enforces no NetworkPolicy, so to keep calico, set network.plugin to none and bundle it as an add-on")
	case plugin == "flannel":
		network.Plugin = plugin
		im.flannelBackend()
	default:
		network.Plugin = "none"
		im.notef("kube_network_plugin is %s and only flannel is built in, so network.plugin is none; "+
			"bundle your network plugin as an add-on, or set network.plugin to flannel", plugin)
	}
}

func (im *importer) flannelBackend() {
	backend, _ := clusterValue[string](im, "flannel_backend_type", "network.backend")
	if !slices.Contains([]string{"", "vxlan", "host-gw"}, backend) {
		im.notef("left out flannel_backend_type %s, so flannel uses vxlan, which does not encrypt; "+
			"network.backend can only be vxlan or host-gw", backend)
		return
	}
	im.c.Network.Backend = backend
}

// kubesprayBalancer is the value of loadbalancer_apiserver.
type kubesprayBalancer struct {
	Address string `yaml:"address"`
	Port    string `yaml:"port"`
}

func (im *importer) balancer() {
	name, _ := clusterValue[string](im, "apiserver_loadbalancer_domain_name", "api.names")
	im.addAPIName(name)
	balancer, _ := clusterValue[*kubesprayBalancer](im, "loadbalancer_apiserver", "api.endpoint")
	if balancer == nil {
		return
	}
	// The name may exist only in the /etc/hosts that Kubespray wrote, so the address is safer.
	host := cmp.Or(balancer.Address, name)
	if host == "" {
		im.notef("left out loadbalancer_apiserver, which has no address; set api.endpoint by hand")
		return
	}
	inCluster, known := clusterValue[bool](im, "kube_vip_enabled", "api.endpoint")
	if !known {
		return
	}
	if inCluster {
		im.addAPIName(host)
		im.notef("%s is kube-vip's, which cannot answer during the install, so it is in api.names and not api.endpoint; "+
			"to keep using it, bundle kube-vip as an add-on", host)
		return
	}
	port := balancer.Port
	if port == "" {
		port, known = clusterValue[string](im, "kube_apiserver_port", "api.endpoint")
	}
	if known {
		im.c.API.Endpoint = net.JoinHostPort(host, cmp.Or(port, "6443"))
	}
}

func (im *importer) addAPIName(name string) {
	if name != "" && !slices.Contains(im.c.API.Names, name) {
		im.c.API.Names = append(im.c.API.Names, name)
	}
}
