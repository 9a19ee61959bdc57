//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/test/rig"
)

const preflight = "sudo ./nodeinstall preflight k8s.tar --kit site/kits"

// siteRouter gives a host a default route, and a server behind it with an address in the service network.
const siteRouter = `ip netns add site
ip link add eth1 type veth peer name gw netns site
ip address add 192.168.50.2/24 dev eth1; ip link set eth1 up
ip -n site address add 192.168.50.1/24 dev gw; ip -n site link set gw up
ip -n site address add 10.100.0.53/32 dev lo; ip -n site link set lo up
ip route add default via 192.168.50.1`

// TestHostConditions has what containers can show of real hosts. cp1 has a default route and no iptables,
// w1 a noexec /var and sudo as on RHEL, and w2 a ufw that denies in both directions.
func TestHostConditions(t *testing.T) {
	long(t)
	hosts := []string{"cp1", "w1", "w2"}
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	w.site(rig.ClusterFile(hosts...) + "api: {endpoint: \"api.dc1.test:6443\"}\n")
	w.bootWithLaptop(hosts, "ufw", "dnsmasq-base")
	w.trustHostKeys()

	w.refuses("w1", preflight, "cannot resolve api.dc1.test")
	w.sh("laptop", "systemd-run dnsmasq --keep-in-foreground --no-resolv --host-record=api.dc1.test,10.77.0.11")
	w.all("echo nameserver 10.77.0.14 >/etc/resolv.conf")
	w.until("w1", "getent hosts api.dc1.test")
	w.part("refused before any change", (*world).refusedConditions)

	w.sh("cp1", siteRouter+"\nmkdir /root/hidden; mv /usr/sbin/ip*tables* /root/hidden")
	w.sh("w1", `mount -o remount,bind,noexec /var
printf 'Defaults secure_path=/sbin:/bin:/usr/sbin:/usr/bin\nDefaults requiretty\n' >/etc/sudoers.d/rhel`)
	w.sh("w2", `ufw logging off; ufw default deny outgoing; ufw allow 22/tcp; ufw allow out 53; ufw --force enable`)
	w.sh("w2", "ufw limit 10250/tcp comment site")
	w.refuses("w2", rig.Up, "run `ufw delete limit 10250/tcp`", "nothing was changed")
	w.sh("w2", "ufw delete limit 10250/tcp")
	w.refuses("laptop", "nodeinstall fleet status --nodes w1"+fleetFlags, "!requiretty")
	w.sh("w1", "echo 'Defaults:admin !requiretty' >>/etc/sudoers.d/rhel")
	w.sh("laptop", "nodeinstall fleet up k8s.tar --timeout 5m"+fleetFlags)
	w.check("cp1", 3)
	w.callAcross("w2", "w1")
	w.sh("cp1", noRestarts)
	w.sh("cp1", "ping -q -c1 -W2 10.100.0.53")
	w.sh("w1", `su admin -c '"sudo" nodeinstall status'`) // The quotes keep the lab from dropping the word.

	w.part("like a cluster of kubeadm's", (*world).kubeadmsConventions)
	w.part("kept while the node runs", (*world).keptConditions)

	w.sh("w2", "nft flush ruleset") // ufw is now enabled, but not loaded.
	w.all(reset)
	w.sh("cp1", "nft list ruleset | not grep -E 'KUBE-|FLANNEL-'")
	w.sh("w1", "test ! -L /usr/sbin/nodeinstall; ls -A /usr/local/bin | not grep .")
	w.sh("w2", "ufw show added | not grep kubeferry; ufw show added | grep 'allow 22/tcp'")
}

func (w *world) refusedConditions() {
	for _, c := range []struct{ make, undo, want string }{
		{
			"ip link add eth2 type bridge; ip address add 10.244.200.2/16 dev eth2; ip link set eth2 up", "ip link del eth2",
			"the network 10.244.0.0/16 on eth2 overlaps network.pods",
		},
		{"ip address add 10.96.3.3/32 dev lo", "ip address del 10.96.3.3/32 dev lo", "lo's address 10.96.3.3 overlaps"},
		{"ip route add 10.97.0.0/16 via 10.77.0.1 table 100", "ip route flush table 100", "the route to 10.97.0.0/16"},
		{"ip route add blackhole 10.96.0.0/16", "ip route del 10.96.0.0/16", "the route that discards 10.96.0.0/16"},
		{
			"mkdir -p /etc/cni/net.d; echo {} >/etc/cni/net.d/87-podman.conflist", "rm -r /etc/cni",
			"/etc/cni/net.d/87-podman.conflist",
		},
		{"iptables -A FORWARD -j REJECT", "iptables -F FORWARD", "`-A FORWARD -j REJECT"},
		{
			"nft 'add table inet site; add chain inet site fwd0 { type filter hook forward priority 0; policy drop; }'",
			"nft delete table inet site", "`policy drop` in the nftables chain inet site fwd0",
		},
		{"mount --bind -o ro /usr/local /usr/local", "umount /usr/local", "a read-only filesystem holds /usr/local/bin"},
		{"chattr +i /etc/hosts", "chattr -i /etc/hosts", "chattr -ia /etc/hosts"},
	} {
		w.sh("w1", c.make)
		w.refuses("w1", rig.Up, c.want, "nothing was changed")
		w.sh("w1", c.undo+"; test ! -e /var/lib/kubeferry")
	}
	w.sh("w1", preflight)
}

func (w *world) kubeadmsConventions() {
	w.says("cp1", "kubectl -n kube-public get configmap cluster-info -o yaml | grep server:", "https://api.dc1.test:6443")
	w.says("cp1", "kubectl get nodes -l node.kubernetes.io/exclude-from-external-load-balancers -o name", "node/cp1")
	w.says("cp1", "kubectl -n kube-system get endpointslices -l k8s-app=kube-dns -o yaml", "port: 53\n")
	w.says("cp1", `bash -c 'exec 3<>/dev/tcp/127.0.0.1/2381; printf "GET /metrics HTTP/1.0\r\n\r\n" >&3; cat <&3' |
grep ^etcd_server_has_leader`, "etcd_server_has_leader 1")
	limit := strings.Fields(w.sh("w1", "grep 'open files' /proc/$(pgrep -x workload)/limits"))
	if soft, hard := limit[3], limit[4]; soft == "1024" {
		w.Errorf("a container may open %s files of %s", soft, hard)
	}
	w.sh("w1", `mkdir -p /etc/containerd/conf.d; echo 'version = 4' >/etc/containerd/conf.d/99-nvidia.toml
systemctl restart containerd; rm -r /etc/containerd/conf.d`)
}

func (w *world) keptConditions() {
	w.sh("w1", "echo 'net.ipv4.ip_forward = 0' >>/etc/sysctl.conf; sysctl -p")
	w.until("w1", "test $(sysctl -n net.ipv4.ip_forward) = 1")

	w.sh("w1", "ip link del flannel.1")
	w.until("w1", "test $(ip route show dev flannel.1 | wc -l) = 2")
	w.check("cp1", 3)

	w.until("w1", "test -e /run/flannel/kubeferry-routed-link")
	w.sh("w1", "systemctl stop kubeferry-agent; ip route flush dev flannel.1")
	w.refuses("w1", "nodeinstall status", "flannel.1 has lost its routes")
	w.sh("w1", "nodeinstall repair")
	w.check("cp1", 3)

	w.sh("cp1", "ip route del default")
	w.until("cp1", "ip route | grep 10.96.0.0/12")

	w.sh("w1", "nft 'add table inet site; add chain inet site fwd0 { type filter hook forward priority 0; policy drop; }'")
	w.refuses("w1", rig.Up+" --timeout 20s", "pods to reach other pods", "the nftables chain inet site fwd0")
	w.refuses("w1", "nodeinstall status", "the nftables chain inet site fwd0")
	w.sh("w1", `nft 'insert rule inet site fwd0 meta nfproto ipv4 accept'; nodeinstall status`)
	w.sh("w1", "nft delete table inet site")

	w.sh("w2", "ufw deny 30000:32767/udp")
	w.refuses("w2", "nodeinstall status", "run `ufw delete deny 30000:32767/udp`")
	w.sh("w2", "nodeinstall repair; ufw show added | grep 'deny 30000:32767/udp'")
	w.sh("w2", "ufw delete deny 30000:32767/udp; nodeinstall repair")
	w.says("w1", rig.Up, "nothing to change")
	w.healthy()
}
