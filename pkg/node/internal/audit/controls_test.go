package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestTheControlsAreThoseOfTheBenchmark(t *testing.T) {
	var want, got []string
	for _, group := range []struct {
		number string
		count  int
	}{
		{"1.1", 21}, {"1.2", 30}, {"1.3", 7}, {"1.4", 2}, {"2", 7}, {"3.1", 3}, {"3.2", 2}, {"4.1", 10}, {"4.2", 14},
		{"4.3", 1}, {"5.1", 13}, {"5.2", 12}, {"5.3", 2}, {"5.4", 2}, {"5.5", 1}, {"5.6", 4},
	} {
		for i := range group.count {
			want = append(want, fmt.Sprintf("%s.%d", group.number, i+1))
		}
	}
	for _, c := range controls() {
		got = append(got, c.id)
		if _, broken := breakages[c.id]; broken == c.manual {
			t.Errorf("%s: manual is %t, and a test breaks it: %t", c.id, c.manual, broken)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEachRoleHasItsOwnControlsAndPassesThem(t *testing.T) {
	for role, want := range map[cluster.Role]int{cluster.Etcd: 11, cluster.ControlPlane: 55, cluster.Worker: 12} {
		found := after(t, func(m *machine) { m.Roles = []cluster.Role{role} })
		found.want(t, "", "")
		if got := strings.Fields(found.with(Pass)); len(got) != want {
			t.Errorf("%s passes %v, want %d", role, got, want)
		}
	}
}

const (
	manifests = "/etc/kubernetes/manifests/"
	units     = "/etc/systemd/system/"
)

func withOnlyMode(modes string) change {
	return both(drop(apiPID, "authorization-mode"), add(apiPID, "--authorization-mode="+modes))
}

func listening(table, line string) change {
	return both(write(proc(proxyPID, "net/tcp"), socketHeader), write(proc(proxyPID, "net/"+table), socketHeader+line))
}

// breakages has, for each automated control, ways to break it and no other.
var breakages = map[string][]change{
	"1.1.1":  {chmod(manifests+"kube-apiserver.yaml", 0o644), chmod(manifests+"kube-apiserver.yaml", 0o404)},
	"1.1.2":  {chown(manifests+"kube-apiserver.yaml", 1, 0), chown(manifests+"kube-apiserver.yaml", 0, 1)},
	"1.1.3":  {chmod(manifests+"kube-controller-manager.yaml", 0o700)},
	"1.1.4":  {chown(manifests+"kube-controller-manager.yaml", 1, 1)},
	"1.1.5":  {chmod(manifests+"kube-scheduler.yaml", 0o640)},
	"1.1.6":  {chown(manifests+"kube-scheduler.yaml", 1, 1)},
	"1.1.7":  {chmod(units+"etcd.service", 0o644), chmod(units+"etcd-events.service", 0o644)},
	"1.1.8":  {chown(units+"etcd.service", etcdID, etcdID), chown(units+"etcd-events.service", 1, 0)},
	"1.1.11": {chmod("/var/lib/etcd", 0o750), chmod("/var/lib/etcd-events", 0o755)},
	"1.1.12": {chown("/var/lib/etcd", 0, 0), chown("/var/lib/etcd", etcdID, 0), chown("/var/lib/etcd-events", 1, etcdID)},
	"1.1.13": {chmod("/etc/kubernetes/admin.conf", 0o644), both(write(superAdminConf, ""), chmod(superAdminConf, 0o660))},
	"1.1.14": {chown("/etc/kubernetes/admin.conf", 1000, 1000)},
	"1.1.15": {chmod("/etc/kubernetes/scheduler.conf", 0o644)},
	"1.1.16": {chown("/etc/kubernetes/scheduler.conf", 1, 0)},
	"1.1.17": {chmod("/etc/kubernetes/controller-manager.conf", 0o644)},
	"1.1.18": {chown("/etc/kubernetes/controller-manager.conf", 1, 0)},
	"1.1.19": {chown(pkiFolder, 1, 0), chown(pkiFolder+"/etcd", 0, etcdID), chown(pkiFolder+"/etcd/ca.crt", 1, 0)},

	"1.2.2": {add(apiPID, "--token-auth-file=/tokens"), add(apiPID, "--token_auth_file /tokens")},
	"1.2.4": {drop(apiPID, "kubelet-client-certificate"), drop(apiPID, "kubelet-client-key")},
	"1.2.5": {drop(apiPID, "kubelet-certificate-authority"), add(apiPID, "--kubelet-certificate-authority=")},
	"1.2.6": {withOnlyMode("AlwaysAllow --authorization-mode=Node,RBAC")},
	"1.2.7": {withOnlyMode("RBAC")},
	"1.2.8": {withOnlyMode("Node")},
	"1.2.10": {
		add(apiPID, "--enable-admission-plugins=AlwaysAdmit"),
		add(apiPID, "--admission-control=AlwaysAdmit,ServiceAccount,NamespaceLifecycle,NodeRestriction"),
	},
	"1.2.12": {add(apiPID, "--disable-admission-plugins=ServiceAccount --disable-admission-plugins=Priority")},
	"1.2.13": {add(apiPID, "--disable-admission-plugins Priority,NamespaceLifecycle")},
	"1.2.14": {drop(apiPID, "enable-admission-plugins")},
	"1.2.15": {drop(apiPID, "profiling"), add(apiPID, "--profiling"), add(apiPID, "--profiling=T --v 2")},
	"1.2.16": {drop(apiPID, "audit-log-path")},
	"1.2.17": {drop(apiPID, "audit-log-maxage"), add(apiPID, "--audit-log-maxage=030")},
	"1.2.18": {add(apiPID, "--audit-log-maxbackup 9")},
	"1.2.19": {add(apiPID, "--audit-log-maxsize=99")},
	"1.2.21": {add(apiPID, "--service-account-lookup=0")},
	"1.2.22": {drop(apiPID, "service-account-key-file")},
	"1.2.23": {drop(apiPID, "etcd-certfile"), drop(apiPID, "etcd-keyfile")},
	"1.2.24": {drop(apiPID, "tls-cert-file"), drop(apiPID, "tls-private-key-file")},
	"1.2.25": {drop(apiPID, "client-ca-file")},
	"1.2.26": {drop(apiPID, "etcd-cafile")},
	"1.2.30": {drop(apiPID, "service-account-extend-token-expiration")},

	"1.3.2": {drop(managerPID, "profiling")},
	"1.3.3": {drop(managerPID, "use-service-account-credentials")},
	"1.3.4": {drop(managerPID, "service-account-private-key-file")},
	"1.3.5": {drop(managerPID, "root-ca-file")},
	"1.3.6": {
		add(managerPID, "--feature-gates=RotateKubeletServerCertificate=false --feature-gates=Other=true"),
		add(managerPID, "--feature-gates=Other=true,kube:RotateKubeletServerCertificate=F"),
		add(managerPID, "--feature-gates=AllBeta=false"),
	},
	"1.3.7": {drop(managerPID, "bind-address"), add(managerPID, "--bind-address=10.0.0.1")},
	"1.4.1": {
		add(schedulerPID, "--profiling=true"),
		both(add(schedulerPID, "--config=/s.yaml"), write(proc(schedulerPID, "root/s.yaml"), "parallelism: 4")),
	},
	"1.4.2": {add(schedulerPID, "--bind-address 0.0.0.0")},

	"2.1": {drop(etcdPID, "cert-file"), drop(eventsPID, "key-file")},
	"2.2": {drop(etcdPID, "client-cert-auth"), add(eventsPID, "-client-cert-auth=false")},
	"2.3": {add(etcdPID, "--auto-tls"), export(eventsPID, "ETCD_AUTO_TLS=1")},
	"2.4": {drop(etcdPID, "peer-cert-file"), drop(eventsPID, "peer-key-file")},
	"2.5": {drop(etcdPID, "peer-client-cert-auth")},
	"2.6": {export(etcdPID, "ETCD_PEER_AUTO_TLS=true")},

	"4.1.1":  {chmod(units+"kubelet.service", 0o644)},
	"4.1.2":  {chown(units+"kubelet.service", 1, 0)},
	"4.1.5":  {chmod("/etc/kubernetes/kubelet.conf", 0o644)},
	"4.1.6":  {chown("/etc/kubernetes/kubelet.conf", 1, 0)},
	"4.1.9":  {chmod(kubeletFile, 0o644)},
	"4.1.10": {chown(kubeletFile, 1, 0)},
	"4.2.1":  {add(kubeletPID, "--anonymous-auth"), inKubeletFile("enabled: false", "enabled: true")},
	"4.2.2":  {add(kubeletPID, "--authorization-mode=AlwaysAllow"), inKubeletFile("Webhook", "AlwaysAllow")},
	"4.2.3":  {add(kubeletPID, "--client-ca-file="), inKubeletFile("clientCAFile", "clientCaFile")},
	"4.2.6":  {inKubeletFile("Chains: true", "Chains: false")},
	"4.2.10": {add(kubeletPID, "--rotate-certificates=false"), inKubeletFile("rotateCertificates: true", "")},
	"4.3.1": {
		listening("tcp", socket("0100000A:2809", "0A", 71)),
		listening("tcp6", socket(anyIPv6+":2809", "0A", 71)),
	},
}

func TestEachAutomatedControlFailsAloneWhenItIsBroken(t *testing.T) {
	for id, ways := range breakages {
		for i, way := range ways {
			t.Run(fmt.Sprint(id, "/", i), func(t *testing.T) { after(t, way).want(t, id, "") })
		}
	}
}
