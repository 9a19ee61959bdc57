package audit

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

func TestOtherWaysToMeetAControlPass(t *testing.T) {
	for name, way := range map[string]change{
		"a stricter mode":       chmod("/etc/kubernetes/admin.conf", 0o400),
		"no admin.conf":         func(m *machine) { delete(m.files, "/etc/kubernetes/admin.conf") },
		"the last of two flags": add(apiPID, "--profiling=true --profiling=FALSE"),
		"values apart":          add(apiPID, "--audit-log-maxage 90 --audit-log-path - --service-account-lookup"),
		"a list in two flags":   withOnlyMode("RBAC --authorization-mode Node"),
		"a default":             drop(apiPID, "service-account-lookup"),
		"a gate beside AllBeta": add(managerPID, "--feature-gates=RotateKubeletServerCertificate=true,AllBeta=false"),
		"etcd's environment":    both(drop(etcdPID, "client-cert-auth"), export(etcdPID, "ETCD_CLIENT_CERT_AUTH=true")),
		"an empty variable":     export(etcdPID, "ETCD_AUTO_TLS="),
		"a variable not etcd's": export(apiPID, "ETCD_TOKEN_AUTH_FILE=/tokens"),
		"IPv6's loopback":       listening("tcp6", socket("00000000000000000000000001000000:2809", "0A", 71)),
		"another's listener":    write(proc(proxyPID, "net/tcp6"), socket(anyIPv6+":2809", "0A", 99)),
		"a connection":          write(proc(proxyPID, "net/tcp6"), socket(anyIPv6+":2809", "01", 72)),
		"a dangling link":       func(m *machine) { m.link(pkiFolder+"/old.crt", "/gone") },
		"the scheduler's file": both(add(schedulerPID, "--profiling --config=s.yaml"),
			write(proc(schedulerPID, "root/s.yaml"), "enableProfiling: false")),
		"a flag over the file": both(inKubeletFile("Webhook", "AlwaysAllow"),
			add(kubeletPID, "--authorization-mode=Webhook")),
		"a pod's replaced mount": func(m *machine) {
			m.put(proc(schedulerPID, "root/etc/kubernetes/scheduler.conf"), 0o644, "")
		},
		"a linked data folder": func(m *machine) {
			m.files["/disk"] = m.files["/var/lib/etcd"]
			m.link("/var/lib/etcd", "../../disk")
		},
		"a user in a directory": func(m *machine) {
			m.put("/etc/passwd", 0o644, "")
			m.directory["getent passwd 990"] = "etcd:*:990:990::/:\n"
		},
		"one etcd": func(m *machine) {
			m.SeparateEvents = false
			delete(m.units, config.EtcdEvents)
		},
	} {
		t.Run(name, func(t *testing.T) { after(t, way).want(t, "", "") })
	}
}

func TestOnlyTheNodesOwnProcessesCount(t *testing.T) {
	stranger := func(m *machine) {
		m.start(1, "etcd --auto-tls")
		m.start(2, "kubelet --anonymous-auth")
		m.startPod("kube-apiserver-tenant", strangerPID, "kube-apiserver")
		m.startPod("kube-proxy-of-a-tenant", strangerPID+1, "kube-proxy")
	}
	after(t, stranger).want(t, "", "")

	found := after(t, stranger, func(m *machine) { m.units["etcd.service"].MainPID = 0 })
	found.want(t, "", "1.1.11 1.1.12 2.1 2.2 2.3 2.4 2.5 2.6")
	found.says(t, "2.1", "etcd is not running")
	found.says(t, "2.1", "nodeinstall status")

	oldPod := func(m *machine) { m.startPod("kube-scheduler-cp1", strangerPID, schedulerLine+" --profiling") }
	after(t, oldPod).want(t, "1.4.1", "")
	after(t, add(eventsPID, "--auto-tls"), func(m *machine) { m.SeparateEvents = false }).want(t, "2.3", "")
}

func TestWhatCannotBeSeenIsUnknown(t *testing.T) {
	const ofEtcd, ofScheduler = "1.1.11 1.1.12 2.1 2.2 2.3 2.4 2.5 2.6", "1.1.15 1.1.16 1.4.1 1.4.2"
	for name, c := range map[string]struct {
		change
		unknown string
	}{
		"no pod":           {func(m *machine) { delete(m.runtime.containers, "kube-scheduler") }, ofScheduler},
		"a zombie":         {write(proc(schedulerPID, "cmdline"), ""), ofScheduler},
		"a wrapper":        {write(proc(etcdPID, "cmdline"), withNuls("sh -c etcd")), ofEtcd},
		"etcd with a file": {export(etcdPID, "ETCD_CONFIG_FILE=/etcd.yaml"), ofEtcd},
		"no second etcd":   {func(m *machine) { delete(m.units, config.EtcdEvents) }, "1.1.7 1.1.8 " + ofEtcd},
		"no manifest":      {func(m *machine) { delete(m.files, manifests+"kube-scheduler.yaml") }, "1.1.5 1.1.6"},
		"a loop of links":  {func(m *machine) { m.link("/var/lib/etcd", "/var/lib/etcd") }, "1.1.11 1.1.12"},
		"no listener":      {listening("tcp", ""), "4.3.1"},
	} {
		t.Run(name, func(t *testing.T) { after(t, c.change).want(t, "", c.unknown) })
	}
	found := after(t, func(m *machine) { m.runtime.down = errors.New("connection refused") })
	found.says(t, "1.2.2", "find kube-apiserver: connection refused")
	if passed := found.with(Pass); strings.Contains(passed, " 1.2.") || !strings.Contains(passed, " 2.1 ") {
		t.Errorf("without containerd, %s pass", passed)
	}
}

func TestTheKubeletIsJudgedByWhatIsInForce(t *testing.T) {
	const ofTheFile = "4.2.1 4.2.2 4.2.3 4.2.6 4.2.10"
	const inForce = `{"kubeletconfig": {"rotateCertificates": true, "authorization": {"mode": "AlwaysAllow"},
"authentication": {"x509": {"clientCAFile": "/ca.crt"}}, "staticPodURLHeader": {"a": ["` + encryptionKey + `"]}}}`
	edited := touch(kubeletFile, startedAt.Add(time.Second))

	found := after(t, edited)
	found.want(t, "", ofTheFile)
	found.says(t, "4.2.1", "systemctl restart kubelet.service")
	after(t, touch(kubeletFile, time.Now().Add(time.Hour))).says(t, "4.2.1", "touch "+kubeletFile)
	after(t, edited, add(kubeletPID, "--anonymous-auth=true")).want(t, "4.2.1", "4.2.2 4.2.3 4.2.6 4.2.10")

	after(t, edited, configz(inForce, nil)).want(t, "4.2.2", "")
	after(t, configz("", errors.New("the API is down"))).want(t, "", "")
	after(t, edited, configz("{}", nil)).want(t, "", ofTheFile)
	after(t, drop(kubeletPID, "config")).want(t, "4.2.1 4.2.2 4.2.3 4.2.10", "")

	dropIns := both(add(kubeletPID, "--config-dir=/conf.d"),
		write("/conf.d/10.conf", "{authentication: {anonymous: {enabled: true}}, rotateCertificates: false}"),
		write("/conf.d/20/later.conf", "rotateCertificates: true"),
		write("/conf.d/30.off", "authorization: {mode: AlwaysAllow}"))
	after(t, dropIns).want(t, "4.2.1", "")
	after(t, dropIns, touch("/conf.d", startedAt.Add(time.Second))).want(t, "", ofTheFile)
}

func TestAFileIsReadAsItsProcessSeesIt(t *testing.T) {
	authorization := func(types string) change {
		return both(drop(apiPID, "authorization-mode"), add(apiPID, "--authorization-config=/site/link"),
			write("/site/real", "authorizers: [{type: Node}, {type: RBAC}]"),
			write(proc(apiPID, "root/site/real"), "authorizers: "+types),
			func(m *machine) { m.link(proc(apiPID, "root/site/link"), "/site/real") })
	}
	after(t, authorization("[{type: Node}, {type: RBAC}]")).want(t, "", "")
	after(t, authorization("[{type: Node}, {type: AlwaysAllow}]")).want(t, "1.2.6 1.2.8", "")
	after(t, authorization("[")).want(t, "", "1.2.6 1.2.7 1.2.8")
	after(t, drop(apiPID, "authorization-mode")).want(t, "1.2.6 1.2.7 1.2.8", "")

	otherPort := write(proc(proxyPID, "root/var/lib/kube-proxy/..2020/config.conf"), "metricsBindAddress: 127.0.0.1:10256")
	after(t, otherPort).says(t, "4.3.1", "[::]:10256; the benchmark asks for a loopback address")
}

func TestAUnitsOwnDropInsCount(t *testing.T) {
	dropIn := func(name string) change {
		return func(m *machine) {
			m.put(name, 0o644, "")
			m.units["kubelet.service"].DropIns = []string{name}
		}
	}
	after(t, dropIn(units+"kubelet.service.d/site.conf")).want(t, "4.1.1", "")
	after(t, dropIn("/usr/lib/systemd/system/service.d/10-timeout.conf")).want(t, "", "")
}

func TestAFailureSaysWhatToDo(t *testing.T) {
	after(t, chmod("/var/lib/etcd", fs.ModeSetgid|0o700)).says(t, "1.1.11", "`chmod 00700 /var/lib/etcd`")
	after(t, write(pkiFolder+"/a b", ""), chown(pkiFolder+"/a b", 7, 0)).
		says(t, "1.1.19", "`chown root:root '/etc/kubernetes/pki/a b'`")
	profiling := drop(schedulerPID, "profiling")
	found := after(t, profiling)
	found.says(t, "1.4.1", "kube-scheduler: --profiling is not set, so it is true; the benchmark asks for false")
	found.says(t, "1.4.1", "the section scheduler")
	after(t, profiling, func(m *machine) { m.Hardened = false }).says(t, "1.4.1", "profile: cis")
}

func TestManualControlsGiveEvidenceAndNeverFail(t *testing.T) {
	found := after(t, chmod(pkiFolder+"/ca.key", 0o644))
	found.want(t, "", "")
	for id, text := range map[string]string{
		"1.1.21": "ca.key has mode 644",
		"1.2.1":  "allows anonymous requests to /livez, /readyz",
		"1.2.11": "AlwaysPullImages is disabled",
		"1.2.28": "stores secrets with secretbox, then identity",
		"3.2.2":  "none of the 1 rules",
		"4.1.3":  "kubeconfig.conf has mode 644",
		"4.2.11": "serverTLSBootstrap in " + kubeletFile + " is true",
		"4.2.12": "is A,B",
		"4.2.13": "is 16384",
		"5.1.1":  "kubectl get clusterrolebindings",
		"5.2.1":  "is restricted",
	} {
		found.says(t, id, text)
	}
	after(t, write(proc(apiPID, "root/site/audit"), "rules: [{level: Request}]")).says(t, "3.2.2", "rules[0]")
	for _, text := range []string{"resources: " + encryptionKey, "a: !!int " + encryptionKey} {
		after(t, write(proc(apiPID, "root/site/encryption"), text)).says(t, "1.2.28", "not in the format")
	}
}

func TestEtcdsCAIsComparedWithThatOfKubernetes(t *testing.T) {
	newCA := func() string {
		ca, err := pki.NewAuthority("ca")
		if err != nil {
			t.Fatal(err)
		}
		return string(ca.Cert)
	}
	const trusted = "/etc/kubeferry-etcd/ca.crt"
	ofKubernetes := newCA()
	installed := write(pkiFolder+"/ca.crt", ofKubernetes)
	after(t, installed, write(trusted, newCA())).says(t, "2.7", "shares no CA")
	after(t, installed, write(trusted, newCA()+ofKubernetes)).says(t, "2.7", "shares a CA")
}

func FuzzFlags(f *testing.F) {
	f.Add("--a=1\x00-b\x002\x00--c\x00--\x00--d\x00")
	f.Fuzz(func(t *testing.T, line string) {
		words := splitAtNul([]byte(line))
		if got := parseFlags(append([]string{"--first=x"}, words...))["first"]; len(got) == 0 || got[0] != "x" {
			t.Errorf("what follows changed a flag to %q", got)
		}
	})
}

func FuzzListener(f *testing.F) {
	f.Add(socket("0100007F:2809", "0A", 1))
	f.Add(socket("01007F:", "0A", 1))
	f.Add(socketHeader)
	f.Fuzz(func(t *testing.T, line string) {
		if address, inode, ok := parseListener(line); ok && (!address.IsValid() || inode == "") {
			t.Errorf("it took %v and %q", address, inode)
		}
	})
}

func FuzzField(f *testing.F) {
	f.Add(`{"a": {"b": ["c"]}}`, "a.b")
	f.Add(`{"a": null}`, "a.b")
	f.Fuzz(func(t *testing.T, document, field string) {
		if text := fieldOf([]byte(document), field); text != "" && !strings.Contains(document, "{") {
			t.Errorf("it found %q in what is no object", text)
		}
	})
}
