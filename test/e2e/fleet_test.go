//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubeferry/kubeferry/pkg/fleet"
	"github.com/kubeferry/kubeferry/test/rig"
)

// fetch copies a file from a host to the media.
func (w *world) fetch(host, path, name string) error {
	data, err := w.lab.Host(host).Command(w.Context(), "cat", path).Output()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(w.Dir, name), data, 0o644)
}

const fleetFlags = " --site site --user admin"

// bootWithLaptop adds a host from which the user admin can reach the others by SSH.
func (w *world) bootWithLaptop(hosts []string, packages ...string) {
	w.boot(append(slices.Clone(hosts), "laptop"), append(packages, "openssh-server", "sudo")...)
	w.sh("laptop", "ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519")
	w.must(w.fetch("laptop", "/root/.ssh/id_ed25519.pub", "key.pub"))
	w.all(`useradd -m -p '*' admin; install -d -o admin ~admin/.ssh; install -o admin key.pub ~admin/.ssh/authorized_keys
echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin; systemctl start ssh`, hosts...)
}

func (w *world) trustHostKeys() {
	w.sh("laptop", "ssh-keyscan $(grep -o '10.77.0.[0-9]*' cluster.yaml) >/root/.ssh/known_hosts")
	w.sh("laptop", "install nodeinstall /usr/bin")
}

func TestFleet(t *testing.T) {
	long(t)
	w := newWorld(t, v133, v134Etcd37)
	w.bundle("k8s", v133, "")
	w.bundle("k8s-new", v134Etcd37, "")
	w.site(rig.ClusterFile(rig.Five()...))
	w.bootWithLaptop(rig.Five())
	for _, host := range rig.Five() {
		w.must(w.lab.Host(host).EjectMedia())
	}
	const flags = fleetFlags
	w.refuses("laptop", "./nodeinstall fleet status"+flags, "Host key verification failed")
	w.trustHostKeys()

	w.sh("w2", "systemctl stop ssh")
	up := w.doc("nodeinstall fleet up k8s.tar" + flags)
	w.refuses("laptop", up, "w1    ok", "cp3   ok", "w2    FAILED", "Connection refused")
	w.sh("w2", "systemctl start ssh")
	var outcomes []fleet.Outcome
	w.must(json.NewDecoder(bytes.NewBufferString(w.sh("laptop", up+" --json 2>/dev/null"))).Decode(&outcomes))
	for _, o := range outcomes {
		if again := o.Node != "w2"; again != (o.Summary == "nothing to change") || again != (o.Sent < 1<<20) {
			t.Errorf("a rerun should send and change only what w2 lacks: %+v", o)
		}
	}
	w.check("cp1", 5)

	w.Log(w.sh("laptop", w.doc("nodeinstall fleet upgrade k8s-new.tar"+flags)+" 2>/tmp/log || { tail -50 /tmp/log; exit 1; }"))
	w.says("laptop", w.doc("nodeinstall fleet status"+flags), "Kubernetes v1.34.3")
	w.check("cp1", 5)
	w.sh("laptop", w.doc("nodeinstall fleet reset"+flags+" --yes"))
	w.all("ls -d /var/lib/kubeferry* /usr/local/bin/* 2>/dev/null | not grep .", rig.Five()...)
}
