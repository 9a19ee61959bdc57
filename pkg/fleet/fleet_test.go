package fleet

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

const (
	sentInstaller = "./var/lib/kubeferry-inbox-ID/nodeinstall"
	sentBundle    = "./var/lib/kubeferry-inbox-ID/bundle.tar"
	sentKit       = "./run/kubeferry-fleet/job-ID/kit/node.kit"
)

func (n *fakeNode) ran(words ...string) {
	n.Helper()
	want := strings.Join(words, " ")
	if n.arguments() != want {
		n.Errorf("ran %q\nwant %q", n.arguments(), want)
	}
}

func TestUpSendsWhatEachNodeLacks(t *testing.T) {
	w := newWorld(t)
	kubelet := archive.Blob{Digest: digest.FromString("kubelet"), Size: int64(len("kubelet"))}
	w.w1.install()
	w.w1.write(paths.blobs+"/"+kubelet.Digest.Encoded(), "kubelet")
	w.w1.set("no-systemd")

	outcomes := w.deliver(Up).ends("", "")

	w.cp1.ran(sentInstaller, "up", sentBundle, "--kit", sentKit)
	w.w1.ran(paths.installed, "up", sentBundle, "--kit", sentKit)
	w.cp1.saw("scope", 1)
	for i, n := range []*fakeNode{w.cp1, w.w1} {
		o := outcomes[i]
		k := must(kit.Load(n.path("seen.kit"), seal.Keys{}))
		if k.Node.Name != o.Node || o.Summary != "up done" || o.Sent == 0 {
			t.Errorf("got %+v, with the kit of %s", o, k.Node.Name)
		}
		b := must(archive.Open(t.Context(), n.path("seen.tar"), archive.Network{}))
		if b.Carries(kubelet) != (n == w.cp1) {
			t.Errorf("%s was sent the kubelet: %t", o.Node, b.Carries(kubelet))
		}
	}
	w.isClean()
}

func TestUpKeepsGoingPastADeadNode(t *testing.T) {
	w := newWorld(t)
	w.w1.set(down)
	w.deliver(Up).ends("", "Connection refused")
}

func TestFlagsReachTheNodeAsText(t *testing.T) {
	w := newWorld(t)
	const odd = "it's \"$HOME\"; `echo` \\ *"
	w.opts.Nodes = []string{"W1"}
	w.opts.Timeout = time.Hour
	w.opts.Waive = []string{odd}
	w.opts.NewCluster = true
	w.deliver(Up).ends("")
	w.w1.ran(sentInstaller, "up", sentBundle, "--kit", sentKit, "--timeout 1h0m0s --waive", odd, "--new-cluster")

	w.opts.Waive = nil
	w.deliver(Upgrade).ends("")
	w.w1.ran(sentInstaller, "upgrade", sentBundle, "--timeout 1h0m0s")

	w.opts.Kits = true
	w.deliver(Upgrade).ends("")
	w.w1.ran(sentInstaller, "upgrade", sentBundle, "--kit", sentKit, "--timeout 1h0m0s")

	w.w1.install()
	w.start(AbortUpgrade).ends("")
	w.w1.ran(paths.installed, "upgrade --abort --timeout 1h0m0s")
	w.cp1.saw("ssh", 0)
	w.isClean()
}

func TestSSHOptions(t *testing.T) {
	r := &remote{opts: Options{User: "admin", SSHConfig: "config", SSHOptions: []string{"Port=2222"}}}
	r.node.Address = "192.0.2.1"
	got := strings.Join(r.sshArgs("true"), " ")
	if !strings.HasPrefix(got, "-F config -l admin -o Port=2222 -o BatchMode=yes") ||
		!strings.Contains(got, " -- 192.0.2.1 ") {
		t.Error(got)
	}
}

func TestBadInputReachesNoNode(t *testing.T) {
	w := newWorld(t)
	_, err := Up(t.Context(), "missing.tar", w.opts)
	if err == nil || !strings.Contains(err.Error(), "missing.tar") {
		t.Errorf("a missing bundle: %v", err)
	}
	w.opts.Nodes = []string{"w1", "w9"}
	_, err = Upgrade(t.Context(), w.bundle, w.opts)
	if err == nil || !strings.Contains(err.Error(), `no node "w9"`) {
		t.Errorf("an unknown node: %v", err)
	}
	w.w1.saw("ssh", 0)
}

func TestARefusedSourceKeepsItsPassword(t *testing.T) {
	w := newWorld(t)
	key := must(filepath.Abs("../../testdata/formats/bundle-v1/release.pub"))
	w.opts.Site = writeSite(t, clusterFile+"trust: {keys: ['"+key+"']}\n")
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(w.bundle))))
	defer server.Close()
	source := strings.Replace(server.URL, "://", "://user:hunter2@", 1) + "/first.tar"

	_, err := Up(t.Context(), source, w.opts)

	if err == nil || !strings.HasPrefix(err.Error(), "trust.keys refuses "+server.URL+"/first.tar: ") {
		t.Errorf("got %v", err)
	}
}

func TestStatusShowsFaultsUnknownsAndAdvice(t *testing.T) {
	w := newWorld(t)
	w.cp1.install()
	w.cp1.write("status.json", `{"bundle": "k8s", "kubernetes": "v1.34.3", "drift": [], "health": []}`)
	w.w1.install()
	w.w1.set(failing)
	w.w1.write("status.json", `{"bundle": "k8s", "kubernetes": "v1.34.3", "next": "run repair",
		"drift": [{"what": "a unit differs\nin a line"}], "health": [{"what": "down"}],
		"unknown": [{"step": "etcd", "what": "etcd does not answer"}]}`)

	outcomes := w.start(Status).ends("", "exit status 1")

	const healthy = "k8s, Kubernetes v1.34.3"
	const rest = "; 2 faults, the first: a unit differs; 1 unknown, the first: etcd does not answer; next: run repair"
	if outcomes[0].Summary != healthy || outcomes[1].Summary != healthy+rest {
		t.Errorf("got %+v", outcomes)
	}
}

func TestResetClearsWhatACrashLeft(t *testing.T) {
	w := newWorld(t)
	w.cp1.install()
	w.cp1.write(paths.inboxes+"/node.kit", "from an older release")
	w.w1.write(jobID("old").bundle(), "half")
	w.w1.write(jobID("old").kit(), "secret")

	outcomes := w.start(Reset).ends("", "")

	w.cp1.ran(paths.installed, "reset --yes")
	if outcomes[1].Summary != "not installed" {
		t.Errorf("got %+v", outcomes[1])
	}
	w.isClean()
}

func TestNamesMayHaveAnyLetterCase(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"kits/w1.kit", "kits"} {
		dir, base := filepath.Split(filepath.Join(w.opts.Site, name))
		if err := os.Rename(dir+base, dir+strings.ToUpper(base)); err != nil {
			t.Fatal(err)
		}
	}
	w.opts.Nodes = []string{"w1", "W1"}
	w.up().ends("")
}
