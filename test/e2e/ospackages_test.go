//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubeferry/kubeferry/internal/packagetest"
	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

const rpmRepository = "https://files.example.com/rpms"

// likeRHEL makes a host with Debian's dnf say that it is RHEL. Debian's rpm keeps its database in the user's home.
const likeRHEL = `rm /etc/os-release; printf 'ID="rhel"\nVERSION_ID="9.4"\n' >/etc/os-release
mkdir -p /etc/rpm; echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros`

// publishRPMs serves a repository that createrepo_c has indexed, and writes its key to rpms.asc.
func (w *world) publishRPMs(packages ...packagetest.Package) {
	w.must(lab.InstallRPMTools(w.Context()))
	for _, p := range packages {
		w.must(w.Write("rpms/"+p.Name+"-"+p.Version+".rpm", string(p.RPM())))
	}
	w.desk("createrepo_c --quiet rpms")
	signer := packagetest.NewSigner()
	w.must(w.Write("rpms.asc", string(signer.Key())))
	dir := filepath.Join(w.Dir, "rpms")
	files, _ := filepath.Glob(dir + "/*.rpm")
	indexes, _ := filepath.Glob(dir + "/repodata/*")
	for _, file := range append(files, indexes...) {
		content, err := os.ReadFile(file)
		w.must(err)
		url := rpmRepository + file[len(dir):]
		w.must(w.up.PublishFile(url, bytes.NewReader(content)))
		w.must(w.up.PublishFile(url+".asc", bytes.NewReader(signer.Sign(content))))
	}
}

// TestOSPackages has Debian's own packages on w1, and rpms on w2. No host has a mirror.
func TestOSPackages(t *testing.T) {
	long(t)
	hosts := []string{"cp1", "w1", "w2"}
	w := newWorld(t)
	w.must(w.up.PublishDebian(w.Context(), "bookworm", "open-iscsi"))
	w.publishRPMs(
		packagetest.Package{Name: "tool", Version: "1.0-1", Depends: []string{"library >= 2", "/opt/helper.version"},
			Conflicts: []string{"rival"}, Obsoletes: []string{"forerunner"}},
		packagetest.Package{Name: "library", Version: "1.0-1"},
		packagetest.Package{Name: "library", Version: "2.0-1"},
		packagetest.Package{Name: "helper", Version: "1.0-1"})
	for name, content := range map[string][]byte{
		"rival.rpm":      packagetest.Package{Name: "rival", Version: "1-1"}.RPM(),
		"forerunner.rpm": packagetest.Package{Name: "forerunner", Version: "1-1"}.RPM(),
		"helper.rpm":     packagetest.Package{Name: "helper", Version: "3.0-1"}.RPM(),
		"rival.deb":      packagetest.Package{Name: "rival", Version: "1-1", Conflicts: []string{"open-iscsi"}}.Deb(),
	} {
		w.must(w.Write(name, string(content)))
	}
	w.must(w.Bundle(w.Context(), w.up, "k8s", w.spec(v134)+`packages:
  - {os: debian-12, names: [open-iscsi], roles: [worker]}
  - {os: rhel-9, names: [tool], repositories: [{url: "`+rpmRepository+`", key: rpms.asc}], roles: [worker]}
`, ""))
	w.must(w.Write("faulty/DEBIAN/control",
		"Package: faulty\nVersion: 1\nArchitecture: all\nMaintainer: tests\nDescription: -\n"))
	w.must(w.Write("faulty/DEBIAN/postinst", "#!/bin/sh\nexit 1\n"))
	w.desk("chmod 755 faulty/DEBIAN faulty/DEBIAN/postinst; dpkg-deb --build faulty")
	w.must(w.Bundle(w.Context(), w.up, "faulty",
		"apiVersion: kubeferry/v1\nkind: Bundle\nname: faulty\npackages: [{os: debian-12, files: [faulty.deb]}]\n", ""))
	w.contains(w.desk("tar -xf k8s.tar nodeinstall; bundle inspect k8s.tar"), "debian-12/libopeniscsiusr", "rhel-9/helper")
	w.site(rig.ClusterFile(hosts...))
	w.boot(hosts, "dnf", "rpm")
	const gpgCheck = `printf '[main]\ngpgcheck=%s\n' `
	w.sh("w2", likeRHEL+"\nrpm -i helper.rpm; "+gpgCheck+"0 >/etc/dnf/dnf.conf")

	for _, c := range []struct{ host, make, undo, want string }{
		{"w1", "dpkg -i rival.deb", "dpkg -r rival", "rival"},
		{"w1", "mount -o remount,bind,noexec /var", "mount -o remount,bind,exec /var", "/var/lib/dpkg is on a noexec mount"},
		{"w2", "rpm -i rival.rpm", "rpm -e rival", "conflicts with rival"},
		{"w2", "rpm -i forerunner.rpm", "rpm -e forerunner", "would remove forerunner"},
		{"w2", "sed -i s/9.4/8.10/ /etc/os-release", "sed -i s/8.10/9.4/ /etc/os-release", "this host runs rhel-8.10"},
		{"w2", gpgCheck + "1 >/etc/dnf/dnf.conf", "true", "has no key yet"},
		{"w2", "rpm --import rpms.asc", gpgCheck + "0 >/etc/dnf/dnf.conf", "is not signed"},
	} {
		w.sh(c.host, c.make)
		w.refuses(c.host, rig.Up, c.want, "nothing was changed")
		w.sh(c.host, c.undo+"; test ! -e /var/lib/kubeferry; test ! -e /opt/library.version; not command -v iscsiadm")
	}

	killed := w.start("w1", rig.Up)
	w.sh("w1", "until pgrep -f '^/usr/bin/dpkg .*--unpack' >/dev/null; do :; done; pkill -KILL -x 'dpkg|apt-get'")
	killed.fails("install OS packages")
	w.all(rig.Up)
	w.check("cp1", 3)
	w.sh("w1", "iscsiadm --version; dpkg --audit | not grep .; test ! -e /opt/tool.version")
	w.says("w2", "rpm -q tool library helper; not command -v iscsiadm", "tool-1.0-1", "library-2.0-1", "helper-3.0-1")
	w.sh("cp1", "not command -v iscsiadm")
	w.says("w1", rig.Up, "nothing to change")

	w.refuses("w1", "nodeinstall load faulty.tar", "`dpkg --remove faulty`")
	w.sh("w1", "dpkg --remove faulty; dpkg --audit | not grep .; nodeinstall status")

	w.sh("w1", "dpkg -r open-iscsi")
	w.must(w.lab.Host("w1").EjectMedia())
	w.refuses("w1", "nodeinstall status", "the package open-iscsi")
	w.sh("w1", "nodeinstall repair; nodeinstall status")
	w.sh("w1", "nodeinstall reset --yes; iscsiadm --version")
}
