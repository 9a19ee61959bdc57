package bundler_test

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/version"
)

func TestAnInstallerOfAnotherVersionIsRefused(t *testing.T) {
	p := newProject(t, "kubernetes: v1.36.4\nplatforms: [linux/arm64]")
	check(t, p.up.Release("v1.36.4"))
	p.lock()

	p.withStampedInstallers(strings.Replace(version.Stamp, version.Number, "9.9.9", 1), "arm64")
	wantError(t, p.tryBuild(), "nodeinstall-linux-arm64 is from kubeferry 9.9.9", version.Number, "--installers")

	p.withStampedInstallers("", "arm64")
	wantError(t, p.tryBuild(), "has no version")
	if _, err := os.Stat(p.options.Output); err == nil {
		t.Error("an archive was written")
	}
}

func TestAMissingInstallerNamesATargetThatBuildsIt(t *testing.T) {
	p := newProject(t, "kubernetes: v1.36.4\nplatforms: [linux/arm64]")
	check(t, p.up.Release("v1.36.4"))
	p.lock()
	p.options.Installers = t.TempDir()
	wantError(t, p.tryBuild(), "found no nodeinstall-linux-arm64", "run `make installers`")
	for target, want := range map[string]bool{"installers": true, "build": runtime.GOARCH == "arm64"} {
		commands, err := exec.CommandContext(t.Context(), "make", "-n", "-C", "../..", target).Output()
		check(t, err)
		if got := strings.Contains(string(commands), "-o bin/nodeinstall-linux-arm64"); got != want {
			t.Errorf("make %s runs:\n%s", target, commands)
		}
	}
}
