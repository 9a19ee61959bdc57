//go:build e2e

package e2e

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/test/rig"
)

// namesCause waits for a job to name a cause, which it must have done within
// 30 seconds of waiting, by the count in its own message.
func (j *job) namesCause(cause string) {
	j.w.Helper()
	j.prints(cause)
	before, _, _ := strings.Cut(j.output(), cause)
	for _, m := range regexp.MustCompile(`waiting for .* \((\w+) of `).FindAllStringSubmatch(before[max(0, strings.LastIndex(before, "waiting for")):], -1) {
		if seconds, err := strconv.Atoi(strings.TrimSuffix(m[1], "s")); err != nil || seconds > 30 {
			j.w.Errorf("%s named the cause only after %s:\n%s", j.host, m[1], j.output())
		}
		j.w.Logf("after %s, %s said: %s", m[1], j.host, cause)
	}
}

func TestPeerFaultsAreNamed(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	w.site(rig.ClusterFile(planes...))
	w.desk("nodeinstall site create cluster.yaml -o other")
	w.boot(planes)
	const drop = " INPUT -s 10.77.0.11 -p tcp --dport 2380 -j DROP; iptables "
	w.sh("cp2", "iptables -A"+drop+"-A OUTPUT -d 10.77.0.11 -p tcp --dport 2380 -j DROP")

	jobs := w.startAll(rig.Up, "cp1", "cp2")
	jobs["cp1"].namesCause("cp2 (10.77.0.12:2380): port filtered")
	jobs["cp2"].namesCause("cp1 (10.77.0.11:2380): port filtered")
	jobs["cp1"].namesCause("cp3 (10.77.0.13:2380): not started")

	w.refuses("cp3", "./nodeinstall up k8s.tar --kit other/kits --timeout 15s",
		"gave up waiting for this node to join or start the etcd cluster", "cp1 (10.77.0.11:2380): another cluster's CA")
	jobs["cp1"].prints("cp3 (10.77.0.13:2380): another cluster's CA")
	w.refuses("cp3", rig.Up, "the kit is another cluster's", "nodeinstall reset")

	w.sh("cp3", reset)
	w.sh("cp2", "iptables -D"+drop+"-D OUTPUT -d 10.77.0.11 -p tcp --dport 2380 -j DROP")
	jobs["cp3"] = w.start("cp3", rig.Up)
	w.waitAll(jobs)
	w.check("cp1", 3)
}

// TestAwkwardHosts gives each host all four of the conditions at once.
func TestAwkwardHosts(t *testing.T) {
	long(t)
	hosts := []string{"cp1", "w1", "w2"}
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	w.site(rig.ClusterFile(hosts...))
	w.boot(hosts, "firewalld", "ufw")
	w.all(`ip link add uplink type bridge; ip address add 192.0.2.2/24 dev uplink; ip link set uplink up; ip route add default via 192.0.2.1
echo 'nameserver 127.0.0.53' >/etc/resolv.conf
systemctl set-environment HTTPS_PROXY=http://127.0.0.1:9 https_proxy=http://127.0.0.1:9`)
	w.until("cp1", "firewall-cmd --state")
	w.until("w1", "firewall-cmd --state")
	w.sh("w2", "systemctl disable --now firewalld; ufw logging off; ufw --force enable")
	const rules = "firewall-cmd --list-all-policies 2>&1 || true; firewall-cmd --get-zones 2>&1 || true; ufw show added"
	before := map[string]string{"w1": w.sh("w1", rules), "w2": w.sh("w2", rules)}

	const proxied = "export HTTP_PROXY=http://127.0.0.1:9 HTTPS_PROXY=http://127.0.0.1:9 https_proxy=http://127.0.0.1:9; "
	w.all(proxied + rig.Up)
	w.says("cp1", proxied+"nodeinstall check", "ok     pod-to-pod traffic")
	w.callAcross("w1", "w2")
	w.sh("cp1", noRestarts)
	w.all(`not grep -ri 127.0.0.1:9 /etc/kubernetes; for p in kubelet containerd; do not grep -ai proxy /proc/$(pgrep -x $p)/environ; done`)
	w.says("cp1", "firewall-cmd --state", "running")
	w.says("w2", "ufw status", "Status: active", "10250/tcp")

	for host, want := range before {
		w.sh(host, reset)
		if got := w.sh(host, rules); got != want {
			t.Errorf("after a reset, %s has the rules\n%s\nwant\n%s", host, got, want)
		}
	}
}

const inventory = "\ufeff[all]\r\ne[1:3]\r\napi1 ansible_host=203.0.113.4 ip=10.77.0.14\r\nW1 ip=10.77.0.15 node_labels=\"{'tier': 'app'}\" node_taints=\"['gpu=yes:PreferNoSchedule']\"\r\n" +
	"e1 ip=10.77.0.11\r\ne2 ip=10.77.0.12\r\ne3 ip=10.77.0.13\r\n\r\n[kube-master]\r\napi1\r\n[etcd]\r\ne[1:3]\r\n[kube-node]\r\nW1\r\n"

func TestDedicatedEtcdFromAnInventory(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	w.must(w.Write("inventory.ini", inventory))
	w.desk(w.doc("nodeinstall site import inventory.ini > cluster.yaml"))
	w.desk(`for ca in root k8s; do openssl ecparam -name prime256v1 -genkey -out $ca.key; done
openssl req -x509 -new -key root.key -subj /CN=root -days 30 -out root.crt
openssl req -x509 -new -key k8s.key -subj /CN=k8s -days 30 -CA root.crt -CAkey root.key -addext basicConstraints=critical,CA:TRUE -out k8s.crt`)
	imported := w.desk("cat cluster.yaml")
	w.must(w.Write("cluster.yaml", imported+strings.Replace(rig.Settings, "kubeProxy: {", "kubeProxy: {mode: nftables, ", 1)+`network: {backend: host-gw, domain: dc1.test}
api: {names: [k8s.dc1.example.com, 192.0.2.7], extraArgs: {event-ttl: 2h}}
etcd: {dataDir: "/var/etcd 100%$x"}
kubelet: {dataDir: /var/data/kubelet}
registries: [{host: "registry.dc1.test:5000", ca: root.crt, mirrors: ["https://mirror.dc1.test"]}]
certificates: {authorities: {kubernetes: {cert: k8s.crt, key: k8s.key}}}
kubeadm: {patches: [{target: kube-scheduler, patch: {metadata: {labels: {patched: "yes"}}}}]}
`))
	w.desk("echo 'open sesame' >passphrase\n" + w.doc("nodeinstall site check cluster.yaml --bundle k8s.tar") + "\nnodeinstall site create cluster.yaml -o site --encrypt --passphrase-file passphrase")
	w.boot([]string{"e1", "e2", "e3", "api1", "w1"})
	w.refuses("w1", rig.Up, "it is encrypted", "--passphrase-file")
	w.all(rig.Up + " --passphrase-file passphrase")
	w.check("api1", 2)
	w.sh("e1", "test ! -e /usr/local/bin/kubelet; test ! -e /etc/kubernetes/pki/ca.key; test -d '/var/etcd 100%$x/member'; nodeinstall status")
	w.contains(w.until("api1", "kubectl get node -l tier=app,node-role.kubernetes.io/worker -o jsonpath='{..taints}' | grep gpu"), "PreferNoSchedule")
	w.until("api1", "kubectl -n kube-system get pod -l patched=yes -o name | grep kube-scheduler")

	for _, name := range []string{"k8s.dc1.example.com", "192.0.2.7", "api1", "kubernetes.default.svc.dc1.test", "10.96.0.1"} {
		w.sh("api1", "kubectl --tls-server-name "+name+" get nodes")
	}
	w.refuses("api1", "kubectl --tls-server-name other.example.com get nodes", "certificate is valid for")
	w.sh("api1", "kubectl config view --raw >/tmp/c; kubectl --kubeconfig /tmp/c config unset clusters.imported.certificate-authority-data; kubectl --kubeconfig /tmp/c --certificate-authority root.crt get nodes")

	w.sh("api1", "kubectl create secret generic hidden --from-literal=k=needle-in-secret; kubectl create configmap shown --from-literal=k=needle-in-configmap")
	w.until("e2", "grep -rq needle-in-configmap '/var/etcd 100%$x'")
	w.sh("e2", "not grep -r needle-in-secret '/var/etcd 100%$x'")
}
