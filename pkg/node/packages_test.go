package node

import (
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
)

// storage is a bundle of OS packages. Only iscsi is wanted on a Debian 13 host of the rig, and it conflicts with rival.
func (b blobs) storage() archive.Contents {
	c := archive.Contents{Name: "storage"}
	add := func(name, os, platform string, dependency bool) {
		c.Packages = append(c.Packages, archive.Package{
			Name: name, Version: "2.0-1", Architecture: "all", OS: os, Platform: platform,
			Roles: []cluster.Role{cluster.Worker}, Dependency: dependency, File: b.add([]byte("rival")),
		})
	}
	add("iscsi", "debian-13", bundles.Platform, false)
	add("library", "debian-13", bundles.Platform, true)
	add("older-iscsi", "debian-12", bundles.Platform, false)
	return c
}

func withDebian(m *fake.Machine, version, installed string) {
	withFile("/etc/os-release", "ID=debian\nVERSION_ID=\""+version+"\"\n")(m)
	withFile(fake.PackageDatabase, installed)(m)
}

func (r *rig) wantPackages(m *fake.Machine, want string) {
	r.t.Helper()
	got := m.Text(fake.PackageDatabase)
	r.want(strings.TrimSpace(got) == strings.TrimSpace(want), "%s has the packages %q, want %q", m.Name, got, want)
}

func TestANodeTakesItsOwnPackagesAndKeepsThem(t *testing.T) {
	const iscsi = "installed iscsi 2.0-1 all\n"
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		withDebian(m, "13", "installed iscsi 1.9-1 all\n")
		r.must("cp1", "load storage --dry-run")
		r.wantPackages(m, "installed iscsi 1.9-1 all")
		r.must("cp1", "load storage")
		r.wantPackages(m, iscsi)

		withDebian(m, "13", "")
		r.mustFail("cp1", "status")
		r.must("cp1", "repair")
		r.wantPackages(m, iscsi)
		r.wantHealthy()

		r.guard.endanger(m)
		r.must("cp1", "reset")
		r.wantPackages(m, iscsi)
	})
}

func TestANewerPackageIsLeftAlone(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		withDebian(m, "13", "installed iscsi 2.0-10 all\n")
		r.must("cp1", "load storage")
		r.wantPackages(m, "installed iscsi 2.0-10 all")
		r.wantHealthy()
	})
}

func TestAConflictOrAnotherOSIsNamedBeforeAnyChange(t *testing.T) {
	const rival = "installed rival 1 all\n"
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		withDebian(m, "13", rival)
		r.wantText(r.mustFail("cp1", "load storage", "nothing was changed").output, "conflicts with rival")
		withDebian(m, "14", rival)
		r.wantText(r.mustFail("cp1", "load storage", "nothing was changed").output,
			"this host runs debian-14, and the bundle has packages only for debian-12, debian-13")
		r.wantPackages(m, rival)
		r.want(len(m.Files("/var/cache")) == 0, "package files were left behind")
		r.wantHealthy()
	})
}

func TestAnUpgradeOfTheHostsOSLeavesTheNodeHealthy(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		withDebian(m, "12", "")
		r.must("cp1", "load storage")
		withDebian(m, "13", "installed iscsi 2.0-1 all\n")
		r.wantHealthy()
		r.must("cp1", upWithKits)
	})
}

func TestWaivedPackagesAreNotMissedUntilTheyAreInstalled(t *testing.T) {
	const rival = "installed rival 1 all\n"
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		withDebian(m, "13", rival)
		r.must("cp1", "load storage --waive packages")
		r.wantHealthy()
		withDebian(m, "13", "")
		r.must("cp1", "repair")
		r.wantPackages(m, "")

		r.must("cp1", "load storage")
		r.wantPackages(m, "installed iscsi 2.0-1 all")
		withDebian(m, "13", rival)
		r.mustFail("cp1", "status")
		r.mustFail("cp1", "load storage", "nothing was changed")
	})
}

func TestAWaiverOfPackagesIsForOneBundle(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.must("cp1", upWithKits+" --waive packages")
		withDebian(r.machine("cp1"), "13", "installed rival 1 all\n")
		r.mustFail("cp1", "load storage", "nothing was changed")
	})
}
