package preflight

import (
	"slices"

	"github.com/kubeferry/kubeferry/internal/distro"
)

// PackagesCheck names the check of the bundle's OS packages.
const PackagesCheck = "packages"

// packagesCanMend are the checks whose errors a package may put right.
var packagesCanMend = []string{"modules", QueueCheck, "programs", "selinux"}

func packages(n Needs, f Facts) []Finding {
	covered := slices.ContainsFunc(n.PackageSystems, func(os string) bool { return distro.Covers(os, f.OS) })
	return slices.Concat(
		when(len(n.PackageSystems) > 0 && !covered, Error,
			"add "+f.OS+" to packages in bundle.yaml and build again, or waive this if the host needs none",
			"this host runs %s, and the bundle has packages only for %s", f.OS, list(n.PackageSystems)),
		when(f.PackageConflict != "", Error,
			"settle that with the host's package manager, or bundle other versions; waiving this leaves the packages out",
			"the bundle's packages cannot be installed: %s", f.PackageConflict))
}
