//go:build e2e

package e2e

import (
	"regexp"
	"testing"

	"github.com/kubeferry/kubeferry/test/lab"
)

func TestVMStock(t *testing.T) {
	hosts := []string{"cp1", "w1"}
	w := vmWorld(t, "stock", v136)
	w.vm.OneCPU = []string{"w1"}
	w.must(w.up.PublishDebian(w.Context(), "trixie", "open-iscsi"))
	const packages = "packages: [{os: debian-13, names: [open-iscsi], roles: [worker]}]\n"
	w.must(w.Bundle(w.Context(), w.up, "k8s", w.spec(v136)+packages, "--split 100MB"))
	w.desk("test -e k8s.tar.003; " + w.doc("cat k8s.tar.[0-9][0-9][0-9] | tar -xf - nodeinstall"))
	w.site(plainClusterFile(hosts...))
	w.boot(hosts)
	w.until("w1", "grep zram /proc/swaps")
	w.all(`test -e /sys/fs/cgroup/cgroup.controllers; not command -v iptables; not command -v iscsiadm
grep -x Y /sys/module/apparmor/parameters/enabled; ip route | grep default; findmnt -t vfat /media/usb`)

	w.all("sudo ./nodeinstall up k8s.tar.001 --kit site/kits")
	w.check("cp1", 2)
	w.sh("w1", "iscsiadm --version; dpkg --audit | not grep .")
	w.sh("cp1", "not command -v iscsiadm")

	w.survives("systemctl restart systemd-networkd systemd-resolved")
	w.survives("")
	w.all("test $(wc -l </proc/swaps) = 1")
}

func TestVMArm64(t *testing.T) {
	both := lab.Release{Arm64: true}
	w := vmWorld(t, "arm64", both)
	w.must(w.Bundle(w.Context(), w.up, "k8s", w.spec(both)+"platforms: [linux/amd64, linux/arm64]\n", ""))
	w.desk("tar -xf k8s.tar nodeinstall-arm64")
	w.site(plainClusterFile("cp1"))
	w.boot([]string{"cp1"})
	w.says("cp1", "uname -m", "aarch64")
	w.sh("cp1", "sudo ./nodeinstall-arm64 up k8s.tar --kit site/kits")
	w.check("cp1", 1)
	w.survives("")
}

// recipe returns the manual's block of code that starts with a line.
func (w *world) recipe(firstLine string) string {
	w.Helper()
	found := regexp.MustCompile("(?s)\n(" + regexp.QuoteMeta(firstLine) + "\n.*?)```").FindStringSubmatch(manual())
	if found == nil {
		w.Fatalf("the manual has no recipe that starts with %q", firstLine)
	}
	return found[1]
}

func TestVMUbuntu(t *testing.T) {
	w := vmWorld(t, "ubuntu")
	w.vm.UserData = w.recipe("#cloud-config")
	w.bundle("k8s", v134, "")
	w.site(plainClusterFile("cp1"))
	w.desk("cp -r site/kits .")
	w.boot([]string{"cp1"})
	w.sh("cp1", "cloud-init status --wait >/dev/null || { cat /var/log/cloud-init-output.log; exit 1; }")
	w.check("cp1", 1)

	w.survives("ufw reload; sysctl -q -p; systemctl restart systemd-networkd")
	w.survives("")
	w.says("cp1", "ufw status verbose", "Status: active", "deny (incoming), deny (outgoing)")
	w.says("cp1", "sysctl net.ipv4.conf.all.rp_filter", "= 1")
}

func TestVMRHEL(t *testing.T) {
	w := vmWorld(t, "rhel")
	w.bundle("k8s", v134, "")
	w.site(plainClusterFile("cp1"))
	w.boot([]string{"cp1"})
	const protected = `test $(getenforce) = Enforcing; test $(umask) = 0077
for unit in firewalld fapolicyd NetworkManager; do systemctl is-active $unit; done
findmnt -O noexec /tmp; findmnt -O noexec /var`
	w.sh("cp1", "systemctl is-system-running --wait || systemctl --failed\n"+protected)

	// The quotes keep the lab from dropping the word.
	const up = `"sudo" ./nodeinstall up k8s.tar --kit site/kits --timeout 45m`
	w.refuses("cp1", up, "error [fapolicyd]", "nothing was changed")
	w.sh("cp1", w.recipe("sudo tee /etc/fapolicyd/rules.d/80-kubeferry.rules <<'END'"))
	w.sh("cp1", up)
	w.sh("cp1", `"sudo" nodeinstall check --timeout 4m`)
	w.says("cp1", "ps -o label= -C kubelet", ":kubelet_t:")

	w.survives("firewall-cmd --reload; systemctl restart NetworkManager")
	w.site(plainClusterFile("cp1") + "containerd: {selinux: true}\n") // It reaches the stick at the next boot.
	w.survives("")

	w.sh("cp1", up+"\nkubectl -n kube-system delete pod -l k8s-app=kube-dns")
	w.callAcross("cp1", "cp1")
	w.sh("cp1", "test $(ps -o label= -C coredns,workload | grep :container_t: | sort -u | wc -l) = 3")
	w.check("cp1", 1)
	w.sh("cp1", protected)
	w.Log(w.sh("cp1", "grep -E 'denied.*:(dockerd|kubelet|container)_t' /var/log/audit/audit.log | tail"))
	w.Log(w.sh("cp1", "journalctl -q -b -u kubeferry-balancer")) // It shows when the API was too slow, and was cut off.

	w.sh("cp1", reset+`
semodule --list-modules | not grep kubeferry
not grep /usr/local /etc/selinux/default/contexts/files/file_contexts.subs`)
}
