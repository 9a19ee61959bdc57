//go:build e2e

package e2e

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

func (w *world) checkout() string {
	root, err := filepath.Abs("../..")
	w.must(err)
	return root
}

func TestPackages(t *testing.T) {
	long(t)
	w := newWorld(t)
	only := " NODE_ARCHES=" + runtime.GOARCH + " TARGETS=linux/" + runtime.GOARCH
	w.desk("git clone -q file://" + w.checkout() + " clone; cd clone; make install PREFIX=$PWD/../prefix" + only +
		"; make dist" + only + "; mv dist ../first; make dist" + only + "; cmp dist/SHA256SUMS ../first/SHA256SUMS; cd ..; rm -r clone")
	w.contains(w.desk("cd first; sha256sum -c SHA256SUMS; dpkg -c *.deb"), ".rpm: OK", "man1/nodeinstall-etcd-restore.1.gz", "completions/bundle")
	w.contains(w.desk("prefix/bin/bundle version; prefix/bin/nodeinstall version"), "bundle ", "nodeinstall ")

	// The same bytes from the package and from `make install` show that each found its own installer.
	w.desk("dpkg -x first/*.deb deb")
	for name, bin := range map[string]string{"k8s": "deb/usr/bin", "other": "prefix/bin"} {
		w.must(rig.Desk{Bin: filepath.Join(w.Dir, bin), Dir: w.Dir}.Bundle(w.Context(), w.up, name, w.up.Spec(v134), ""))
	}
	w.desk("cmp k8s.tar other.tar")
	w.boot([]string{"solo", "rhel"}, "dnf", "rpm")
	w.sh("rhel", likeRHEL+"\ndnf --assumeyes install first/*.rpm; bundle verify k8s.tar; nodeinstall version")
	w.sh("rhel", "rpm --verify kubeferry; dnf --assumeyes remove kubeferry; not command -v nodeinstall")
	w.sh("solo", "dpkg -i first/*.deb; bundle verify k8s.tar; /usr/bin/nodeinstall up k8s.tar")
	w.check("solo", 1)
}

// operator makes a pod as it runs, so no bundler can see that pod's image.
const operator = `apiVersion: v1
kind: ServiceAccount
metadata: {name: operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: operator, namespace: default}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: operator}
spec:
  template:
    spec:
      serviceAccountName: operator
      restartPolicy: OnFailure
      volumes: [{name: bin, hostPath: {path: /usr/local/bin}}]
      containers:
        - name: operator
          image: registry.k8s.io/kube-proxy:v1.34.3
          volumeMounts: [{name: bin, mountPath: /host}]
          command: [/host/kubectl, run, operand, --image=` + lab.WorkloadImage + `, --, serve]
`

func TestRehearsal(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.must(w.Write("operator.yaml", operator))
	w.must(w.Write("cluster.yaml", "apiVersion: kubeferry/v1\nkind: Cluster\nname: dc1\nnodes: [{name: one, address: 192.0.2.11, roles: [etcd, control-plane, worker]}]\n"))
	const addon = "addons: [{name: operator, manifests: [operator.yaml]}]\n"
	w.must(w.Bundle(w.Context(), w.up, "lacking", w.up.Spec(v134)+addon, ""))
	w.must(w.Bundle(w.Context(), w.up, "k8s", w.spec(v134)+addon, ""))
	rehearse := strings.NewReplacer("make", "KEEP=0 make -C "+w.checkout(), "=", "=$PWD/").Replace(w.doc("make rehearse BUNDLE=k8s.tar CLUSTER=cluster.yaml"))

	out, err := w.Desk.Run(w.Context(), strings.Replace(rehearse, "k8s.tar", "lacking.tar", 1))
	if err == nil {
		t.Fatalf("a bundle that lacks an image passed:\n%s", out)
	}
	w.contains(out, "the bundle lacks an image", "pod default/operand", lab.WorkloadImage)
	w.contains(w.desk(rehearse), "The rehearsal passed")
}

func TestTheInstallerIsStaticAndSmall(t *testing.T) {
	program, err := elf.Open(bin + "/nodeinstall")
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if info, _ := os.Stat(bin + "/nodeinstall"); program.Section(".interp") != nil || info.Size() >= 58e6 {
		t.Errorf("it is dynamic, or has %d bytes", info.Size())
	}
}
