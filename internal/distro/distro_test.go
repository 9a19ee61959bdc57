package distro

import (
	"strings"
	"testing"
)

func TestAHostIsNamedByItsOSRelease(t *testing.T) {
	for file, want := range map[string]string{
		"NAME=\"Debian GNU/Linux\"\nVERSION_ID=\"13\"\nID=debian\n":         "debian-13",
		"ID=\"rhel\"\nID_LIKE=\"fedora\"\nVERSION_ID=\"9.4\"\nBUILD_ID=7\n": "rhel-9.4",
		"ID='ubuntu'\r\n\r\nVERSION_ID=24.04\r\n#ID=other\r\n":              "ubuntu-24.04",
		"ID=arch\n": "arch",
		"":          "linux",
	} {
		if got := Named(file); got != want {
			t.Errorf("%q is named %q, want %q", file, got, want)
		}
	}
}

func TestAnOSThatNoHostIsCalledIsRefused(t *testing.T) {
	for os, want := range map[string]bool{
		"debian-12": true, "ubuntu-24.04": true, "rhel-9": true, "rhel-9.4": true, "amzn-2023": true,
		"debian-12.5": false, "ubuntu-2404": false, "debian-trixie": false, "sles-15": false,
	} {
		if _, err := FormatOf(os); (err == nil) != want {
			t.Errorf("%s: %v", os, err)
		}
	}
}

func TestAMajorVersionCoversItsMinorsAndNothingElse(t *testing.T) {
	for host, want := range map[string]bool{"rhel-9": true, "rhel-9.4": true, "rhel-90": false, "rocky-9": false} {
		if Covers("rhel-9", host) != want {
			t.Errorf("rhel-9 covers %s: %t", host, !want)
		}
	}
}

func TestANameCannotBeAnOptionAPatternOrARemoval(t *testing.T) {
	for name, want := range map[string]bool{
		"open-iscsi": true, "g++": true, "NetworkManager": true,
		"--purge": false, "openssh-server-": false, "lib*": false, "a b": false, "a=1": false, "../a": false, "": false,
	} {
		if IsPackageName(name) != want {
			t.Errorf("%q is a name: %t", name, !want)
		}
	}
}

func FuzzNamed(f *testing.F) {
	f.Add("ID=debian\nVERSION_ID=\"13\"\n")
	f.Fuzz(func(t *testing.T, file string) {
		if name := Named(file); strings.ContainsAny(name, " \n\r/\"'") {
			t.Errorf("the name %q is not one word", name)
		}
	})
}
