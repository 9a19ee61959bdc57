//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/pkg/node"
)

const auditCommand = "sudo nodeinstall audit"

// audited returns a host's report, whether it is good or not.
func (w *world) audited(host string) *node.AuditReport {
	w.Helper()
	out := w.sh(host, auditCommand+" --json 2>/run/audit.err || test $? = 1")
	report := &node.AuditReport{}
	if err := json.Unmarshal([]byte(out), report); err != nil {
		w.Fatalf("%s: %v\n%s%s", host, err, out, w.sh(host, "cat /run/audit.err"))
	}
	return report
}

func evidenceOf(report *node.AuditReport, id string) string {
	for _, c := range report.Controls {
		if c.ID == id {
			return strings.Join(c.Evidence, "\n")
		}
	}
	return ""
}

func auditPasses(w *world) {
	w.all(w.doc(auditCommand))
	for _, host := range w.names(nil) {
		report := w.audited(host)
		for _, c := range report.Controls {
			if c.Automated && (c.Result != node.ControlPassed || len(c.Evidence) == 0) {
				w.Errorf("%s: %+v", host, c)
			}
		}
		want := 12
		kubeletSource := "/etc/kubernetes/kubelet.yaml"
		if slices.Contains(planes, host) {
			want = 65
			kubeletSource = "/configz"
			w.contains(evidenceOf(report, "2.2"), "etcd: ", "etcd-events: ")
		}
		if got := len(report.With(node.ControlPassed)); got != want {
			w.Errorf("%s passes %d controls, want %d", host, got, want)
		}
		w.contains(evidenceOf(report, "4.2.1"), kubeletSource)
		w.contains(evidenceOf(report, "4.3.1"), "127.0.0.1:10249")
	}
}

func auditFindsWhatIsBrokenByHand(w *world) {
	w.sh("w1", "chmod 644 /etc/kubernetes/kubelet.yaml")
	w.refuses("w1", auditCommand, "this node fails 4.1.9\n", "kubelet.yaml has mode 644")
	w.sh("w1", "echo '# edited' >>/etc/kubernetes/kubelet.yaml")
	w.refuses("w1", auditCommand, "could not find out whether this node meets 4.2.1", "changed after the process started")
	worker := w.start("w1", "nodeinstall repair; "+auditCommand)

	w.sh("cp2", "chmod 644 /etc/kubernetes/admin.conf")
	w.refuses("cp2", auditCommand, "this node fails 1.1.13\n", "chmod 600 /etc/kubernetes/admin.conf")
	w.sh("cp2", "chown nobody /etc/kubernetes/controller-manager.conf")
	w.refuses("cp2", auditCommand, "this node fails 1.1.13, 1.1.18\n", "belongs to nobody:root")
	// The group alone, as etcd must go on writing there.
	w.sh("cp2", "chgrp root /var/lib/etcd")
	w.refuses("cp2", auditCommand, "this node fails 1.1.12, 1.1.13, 1.1.18\n", "/var/lib/etcd belongs to etcd:root")

	// The kubelet would take a temporary file in its folder for another pod.
	w.sh("cp2", `cd /etc/kubernetes; umask 077
sed s/--profiling=false/--profiling=true/ manifests/kube-scheduler.yaml >edited
mv edited manifests/kube-scheduler.yaml`)
	w.eventually("the scheduler to run with profiling", func() error {
		if failed := w.audited("cp2").With(node.ControlFailed); !slices.Contains(failed, "1.4.1") {
			return fmt.Errorf("the audit fails %v", failed)
		}
		return nil
	})
	w.refuses("cp2", auditCommand, "this node fails 1.1.12, 1.1.13, 1.1.18, 1.4.1\n", "--profiling is true")

	w.sh("cp2", "nodeinstall repair; "+auditCommand)
	worker.wait()
	w.healthy()
}
