package bundler_test

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/packagetest"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/bundler"
	"github.com/kubeferry/kubeferry/pkg/lock"
)

const (
	repositoryURL = "https://files.example.com/apt"
	// No archive of Debian's has this version, so the test's repository is the only one.
	namedPackages = `platforms: [linux/amd64, linux/arm64]
packages:
  - os: debian-99
    names: [tool]
    roles: [worker]
    repositories: [{url: "` + repositoryURL + `", key: site.asc, suites: [./]}]
`
)

var signer = packagetest.NewSigner()

func (p *project) publishTool(version string) {
	for name, content := range signer.APTRepository(
		packagetest.Package{Name: "tool", Version: version, Depends: []string{"library"}},
		packagetest.Package{Name: "library", Version: "1.0-1", Architecture: "amd64"},
		packagetest.Package{Name: "library", Version: "1.0-1", Architecture: "arm64"},
		packagetest.Package{Name: "unrelated", Version: "1.0-1"},
	) {
		p.up.File(repositoryURL+"/"+name, content)
	}
}

func aptProject(t *testing.T) *project {
	if _, err := exec.LookPath("apt-get"); err != nil {
		t.Skip("it needs apt")
	}
	p := newProject(t, namedPackages)
	p.write("site.asc", string(signer.Key()))
	p.publishTool("1.0-1")
	return p
}

func describePackages(c *archive.Contents) (lines []string) {
	for _, p := range c.Packages {
		line := p.Platform + " " + p.Name + " " + p.Version + " " + p.Architecture
		if p.Dependency {
			line += " as a dependency"
		}
		lines = append(lines, line)
	}
	return lines
}

func TestNamesAreResolvedForEachPlatformAndBuiltFromTheLockAlone(t *testing.T) {
	p := aptProject(t)
	b := p.build()
	wantEqual(t, []string{
		"linux/amd64 library 1.0-1 amd64 as a dependency", "linux/amd64 tool 1.0-1 all",
		"linux/arm64 library 1.0-1 arm64 as a dependency", "linux/arm64 tool 1.0-1 all",
	}, describePackages(b.Contents))
	wantEqual(t, 2, len(b.Contents.For("linux/arm64", "worker").ForOS("debian-99").Packages))
	wantEqual(t, 0, len(b.Contents.For("linux/arm64", "worker").ForOS("debian-9").Packages))
	wantEqual(t, 0, len(b.Contents.For("linux/arm64", "etcd").Packages))
	wantText(t, string(p.read("images.lock")), repositoryURL+"/tool_1.0-1_all.deb")
	sbom, err := bundler.SBOM(b, time.Unix(0, 0))
	check(t, err)
	wantText(t, string(sbom), "pkg:deb/debian/library@1.0-1")

	first := p.read("out.tar")
	check(t, os.Remove(p.path("site.asc")))
	t.Setenv("PATH", "")
	p.options.Cache = t.TempDir()
	p.up.Requests("")
	check(t, p.tryBuild())
	wantEqual(t, 0, len(p.up.Requests("Release")))
	if !bytes.Equal(first, p.read("out.tar")) {
		t.Error("a build with an empty cache gave other bytes")
	}
}

func TestPackagesMoveOnlyOnAnUpdate(t *testing.T) {
	p := aptProject(t)
	before := p.lock()
	p.publishTool("1.1-1")
	wantEqual(t, before, p.lock())

	result, err := bundler.Lock(t.Context(), bundler.LockOptions{Options: p.options.Options, Update: true})
	check(t, err)
	wantEqual(t, result.Changes, lock.Diff(before, p.lock()))
	wantEqual(t, 2, len(result.Changes))
	wantText(t, result.Changes[0].String(), "changed package debian-99/tool linux/amd64: 1.0-1", "-> 1.1-1")
}

func TestNothingIsPinnedThatTheSignedIndexDoesNotVouchFor(t *testing.T) {
	other := packagetest.Package{Name: "tool", Version: "6.6-6"}
	for want, spoil := range map[string]func(*project){
		"NO_PUBKEY":      func(p *project) { p.write("site.asc", string(packagetest.NewSigner().Key())) },
		"apt/Packages":   func(p *project) { p.up.File(repositoryURL+"/Packages", signer.APTRepository(other)["Packages"]) },
		"tool_1.0-1_all": func(p *project) { p.up.File(repositoryURL+"/tool_1.0-1_all.deb", other.Deb()) },
		"locate package nothing": func(p *project) {
			p.write("bundle.yaml", header+strings.Replace(namedPackages, "[tool]", "[nothing]", 1))
		},
	} {
		p := aptProject(t)
		spoil(p)
		wantError(t, p.tryLock(), "packages for debian-99", want)
		if _, err := os.Stat(p.path("images.lock")); err == nil {
			t.Errorf("%s: a lock was written", want)
		}
	}
}

const listedPackages = `packages:
  - {os: RHEL-9, files: ['rpms\policy.rpm', "https://files.example.com/tool.rpm"]}
`

func listingProject(t *testing.T) *project {
	p := newProject(t, listedPackages)
	p.write("rpms/policy.rpm", string(packagetest.Package{Name: "policy", Version: "2.0-1.el9"}.RPM()))
	tool := packagetest.Package{Name: "tool", Version: "1.0-1", Architecture: "x86_64"}
	p.up.File("https://files.example.com/tool.rpm", tool.RPM())
	return p
}

func TestListedPackagesArePinnedByTheirBytes(t *testing.T) {
	p := listingProject(t)
	wantEqual(t, []string{"linux/amd64 policy 2.0-1.el9 noarch", "linux/amd64 tool 1.0-1 x86_64"},
		describePackages(p.build().Contents))

	p.write("rpms/policy.rpm", string(packagetest.Package{Name: "policy", Version: "2.1-1.el9"}.RPM()))
	wantError(t, p.tryBuild(), "rpms/policy.rpm has changed", "bundle lock --update")
}

func TestAListedFileThatCannotBeInstalledIsRefusedAtTheDesk(t *testing.T) {
	for want, content := range map[string][]byte{
		"not a package in the format rpm": []byte("<html>Sign in</html>"),
		"is for aarch64":                  packagetest.Package{Name: "policy", Version: "1-1", Architecture: "aarch64"}.RPM(),
	} {
		p := listingProject(t)
		p.write("rpms/policy.rpm", string(content))
		wantError(t, p.tryLock(), "rpms/policy.rpm", want)
	}
}

func TestMistakesInPackagesAreNamed(t *testing.T) {
	for item, want := range map[string]string{
		"{os: trixie, names: [a]}":             "as in debian-13",
		"{os: sles-15, names: [a]}":            "sles is not among them",
		"{os: debian-13}":                      "needs names or files",
		"{os: debian-13, names: [a b]}":        "one name to an item",
		"{os: debian-13, names: [--purge]}":    "is not a package's name",
		"{os: debian-13, files: [a.rpm]}":      "takes .deb files",
		"{os: rhel-9, names: [a]}":             "knows no repository",
		"{os: rhel-9, names: [a], roles: [x]}": "roles",
	} {
		wantError(t, newProject(t, "packages: ["+item+"]\n").tryLock(), want)
	}
}
