//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/test/lab"
)

const (
	upAlone = "sudo ./nodeinstall up k8s.tar"
	reset   = "sudo ./nodeinstall reset --yes"

	// snapshot lists what a reset must leave as it was: all but logs, and what systemd keeps for itself.
	snapshot = `for tree in /etc /usr /opt /var /root /srv; do find $tree -xdev \( -path /var/log -o -path /var/lib/systemd -o -path /var/lib/etcd -o -path /root/.kube \) -prune -o -printf '%p %y %m\n'; done | sort
find /etc -type f | sort | xargs sha256sum
ip -brief link | cut -d' ' -f1; ip -4 route; iptables-save | grep -v '^#' || true; nft list ruleset
sysctl net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables
findmnt -rno TARGET | sort
ps -eo comm | grep -E 'kube|containerd|etcd|pause|flannel|coredns|nodeinstall' || true`
)

// damage writes two bad copies of k8s.tar, and returns the image that the flipped bit is in.
func (w *world) damage() string {
	b, err := archive.Open(w.Context(), filepath.Join(w.Dir, "k8s.tar"), archive.Network{})
	w.must(err)
	image := b.Contents.Images[0]
	layers := image.Variants[0].Layers
	listing := w.desk("tar -tRf k8s.tar | grep " + layers[len(layers)-1].Digest.Encoded())
	var block int
	_, err = fmt.Sscanf(listing, "block %d:", &block)
	w.must(err)
	data, err := os.ReadFile(filepath.Join(w.Dir, "k8s.tar"))
	w.must(err)
	w.must(os.WriteFile(filepath.Join(w.Dir, "short.tar"), data[:len(data)*2/3], 0o644))
	data[block*512+2000] ^= 1
	w.must(os.WriteFile(filepath.Join(w.Dir, "flipped.tar"), data, 0o644))
	return image.Name()
}

func TestSingleNode(t *testing.T) {
	w := newWorld(t, v134, v133)
	w.bundle("k8s", v134, "")
	w.bundle("old", v133, "")
	damaged := w.damage()
	w.boot([]string{"solo"})
	w.sh("solo", "iptables -A INPUT -s 192.0.2.1 -j DROP; mkdir -p /etc/containerd; echo '# mine' >/etc/containerd/config.toml")
	fresh := w.sh("solo", snapshot)
	unchanged := func(after string) {
		t.Helper()
		if diff := cmp.Diff(snapshotLines(fresh), snapshotLines(w.sh("solo", snapshot))); diff != "" {
			t.Fatalf("after %s, the host differs from a fresh one:\n%s", after, diff)
		}
	}

	w.says("solo", upAlone+" --dry-run", "+ExecStart=/usr/local/bin/kubelet", "-# mine", "nothing was changed")
	w.says("solo", "./nodeinstall preflight k8s.tar", "passes preflight")
	w.refuses("solo", "mount -t tmpfs -o noexec none /opt; trap 'umount /opt' EXIT; "+upAlone+" --address 10.77.0.99", "error [address]", "error [noexec]", "--waive address,noexec")
	w.refuses("solo", "./nodeinstall up short.tar", "the first artifact affected is")
	unchanged("a dry run and refusals")
	w.refuses("solo", "./nodeinstall up flipped.tar", damaged, "copy it again")
	w.sh("solo", "test ! -e /usr/local/bin/kubelet")

	w.Log("a full disk leaves the node resumable")
	w.refuses("solo", "mount -t tmpfs -o size=20m none /usr/local/bin; trap 'umount /usr/local/bin' EXIT; "+upAlone, "error [disk]")
	w.refuses("solo", "mount -t tmpfs -o size=20m none /usr/local/bin; trap 'umount /usr/local/bin' EXIT; "+upAlone+" --waive disk", "the disk is full")

	first := w.start("solo", w.doc(upAlone))
	first.prints("start containerd")
	w.refuses("solo", upAlone, "another nodeinstall is changing this host")
	first.wait()
	w.check("solo", 1)
	w.says("solo", upAlone, "nothing to change")
	w.Log("containerd keeps no second copy of the layers")
	w.until("solo", "find /var/lib/containerd/io.containerd.content.v1.content -size +100k | not grep .")
	w.refuses("solo", "nodeinstall up old.tar", "this node runs Kubernetes v1.34.3, and the bundle has v1.33.4")
	w.refuses("solo", "nodeinstall upgrade old.tar", "is a downgrade")
	w.says("solo", "nodeinstall kubeconfig -o /tmp/admin; kubectl --kubeconfig /tmp/admin get nodes", " Ready ")
	w.supportHoldsNoSecret()
	w.neverStartsEmpty()
	w.rotatesItsCAs()
	w.imagesSurviveCollection() // It leaves the node under disk pressure, where no new pod is scheduled.

	w.sh("solo", "mkdir /srv/volume; echo kept >/srv/volume/data")
	w.sh("solo", "mkdir /var/lib/kubelet/plugins/volume; mount --bind /srv/volume /var/lib/kubelet/plugins/volume")
	w.sh("solo", "echo mine >/var/lib/kubelet/notes")
	w.refuses("solo", "nodeinstall reset </dev/null", "--yes")
	w.says("solo", w.doc("sudo nodeinstall reset --yes"), "etcd's old data is now in /var/lib/etcd/aside-")
	w.says("solo", "cat /srv/volume/data; rm -r /srv/volume; ls /var/lib/etcd/aside-*/member", "kept", "wal")
	w.sh("solo", "grep mine /var/lib/kubelet/notes; test -s /var/backups/kubeferry/site-*/authorities.tar")
	w.sh("solo", "rm -r /var/lib/kubelet/notes /var/backups/kubeferry; rmdir /var/lib/kubelet")
	unchanged("a reset")
	w.says("solo", reset, "nothing to change")
	w.sh("solo", upAlone)
	w.check("solo", 1)
}

// dpkgBackup matches the files that Debian's own timer writes at midnight.
var dpkgBackup = regexp.MustCompile(`^/var/backups/(dpkg|alternatives)\.`)

func snapshotLines(snapshot string) []string {
	return slices.DeleteFunc(strings.Split(snapshot, "\n"), dpkgBackup.MatchString)
}

func (w *world) imagesSurviveCollection() {
	digest, err := w.up.Digest(w.Context(), lab.WorkloadImage)
	w.must(err)
	repository, _, _ := strings.Cut(lab.WorkloadImage, ":")
	resolve := fmt.Sprintf("crictl inspecti %s %s@%s %[1]s@%[3]s >/dev/null", lab.WorkloadImage, repository, digest)
	w.sh("solo", resolve)

	// Disk pressure makes the kubelet collect every image that it may. An unpinned one shows when it has.
	crane, err := lab.Tool(w.Context(), "crane")
	w.must(err)
	w.desk("echo bait >bait; tar -cf bait-layer.tar bait; " + crane + " append -f bait-layer.tar -t example.com/bait:v1 -o bait.tar")
	w.sh("solo", `ctr -n k8s.io images import --local --all-platforms --no-unpack bait.tar`)
	w.until("solo", "ctr -n k8s.io images ls -q | grep example.com/bait")
	w.sh("solo", `cp /var/lib/kubeferry/site/cluster.yaml /tmp/cluster.yaml
echo 'kubelet: {config: {evictionHard: {imagefs.available: 99%}, imageMinimumGCAge: 1ns}}' >>/tmp/cluster.yaml
nodeinstall site create /tmp/cluster.yaml -o /var/lib/kubeferry/site`)
	applied := w.sh("solo", "nodeinstall up k8s.tar --kit /var/lib/kubeferry/site")
	if started := regexp.MustCompile(`\] start (\S+)`).FindAllString(applied, -1); len(started) != 1 || started[0] != "] start kubelet" {
		w.Errorf("a change to the kubelet's settings should restart it alone:\n%s", applied)
	}
	w.until("solo", "ctr -n k8s.io images ls -q | not grep example.com/bait")
	w.sh("solo", resolve)
	w.until("solo", "nodeinstall status") // A kubelet that restarts finds its pods unready at first.
}

// neverStartsEmpty starts the only member without its data, as with a disk that was not mounted.
func (w *world) neverStartsEmpty() {
	w.sh("solo", "kubectl create configmap kept; systemctl stop etcd; mv /var/lib/etcd/member /root/member")
	w.sh("solo", "systemctl start --no-block etcd")
	w.until("solo", "journalctl -u etcd | grep 'etcd has no data'")
	for _, command := range []string{upAlone, repair, "nodeinstall status"} {
		w.refuses("solo", command, "no etcd member has data", "nodeinstall etcd restore")
	}
	w.refuses("solo", "nodeinstall etcd backup", "no backup was written or removed")
	w.sh("solo", "mv -T /root/member /var/lib/etcd/member; "+repair+"; kubectl get configmap kept")
}

func (w *world) rotatesItsCAs() {
	const rotate = "nodeinstall certs rotate-ca --site /var/lib/kubeferry/site --stage %d"
	// This stands for a kubelet whose cache is stale while the system pods restart.
	w.sh("solo", `kubectl -n kube-system patch configmap kube-root-ca.crt -p '{"immutable": true}'`)
	for stage := 1; stage <= 3; stage++ {
		w.sh("solo", fmt.Sprintf(rotate, stage))
		w.sh("solo", fmt.Sprintf(rotate, stage)) // Repeating a stage does not move on.
		w.sh("solo", "nodeinstall certs rotate-ca --kit /var/lib/kubeferry/site")
	}
	w.sh("solo", "kubectl get configmap kept")
	w.refuses("solo", "kubectl --kubeconfig /tmp/admin get nodes", "unknown authority")
	w.sh("solo", "kubectl -n kube-system delete configmap kube-root-ca.crt")
	w.check("solo", 1)
}

func (w *world) supportHoldsNoSecret() {
	w.sh("solo", "cd /tmp; "+w.doc("sudo nodeinstall support"))
	w.says("solo", "tar -tzf /tmp/kubeferry-support.tar.gz", "logs/kubelet.service.log", "status.json", "kube-apiserver/0.log")
	w.sh("solo", `tar -xzOf /tmp/kubeferry-support.tar.gz >/tmp/all
tar -xOf /var/lib/kubeferry/node.kit --wildcards '*.key' | grep -v -- ----- | grep -E '.{16}' >/tmp/keys
test -s /tmp/keys; not grep -c -F -f /tmp/keys -e 'PRIVATE KEY' /tmp/all`)
}
