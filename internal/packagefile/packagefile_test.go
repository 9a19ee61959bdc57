package packagefile

import (
	"bytes"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/distro"
	"github.com/kubeferry/kubeferry/internal/packagetest"
)

var sample = packagetest.Package{Name: "tool", Version: "1.2-3", Architecture: "arm64"}

func TestAPackageIsIdentifiedByItsHeader(t *testing.T) {
	files := map[distro.Format][]byte{distro.Deb: sample.Deb(), distro.RPM: sample.RPM()}
	for format := range files {
		for actual, file := range files {
			id, err := Identify(format, bytes.NewReader(file))
			if (err == nil) != (format == actual) || err == nil && id != (Identity{"tool", "1.2-3", "arm64"}) {
				t.Errorf("a %s read as a %s gives %v, %v", actual, format, id, err)
			}
		}
	}
}

func TestADamagedPackageIsRefused(t *testing.T) {
	for format, file := range map[distro.Format][]byte{distro.Deb: sample.Deb(), distro.RPM: sample.RPM()} {
		for length := range len(file) - 1 { // A deb's last byte may be padding.
			if _, err := Identify(format, bytes.NewReader(file[:length])); err == nil {
				t.Errorf("%d bytes of a %s were accepted", length, format)
			}
		}
		file[len(file)-30] ^= 0xff
		if _, err := Identify(format, bytes.NewReader(file)); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("a %s with a changed byte gives %v", format, err)
		}
	}
}

func TestVersionsAreOrderedAsTheirFormatOrdersThem(t *testing.T) {
	for format, ascending := range map[distro.Format][]string{
		distro.Deb: {"1.0~rc1-1", "1.0-1", "1.0-1+deb13u1", "1.9-1", "1.10-1", "1:0.1-1"},
		distro.RPM: {"1.0~rc1-1", "1.0-1.el9", "1.0-1.el9_4", "1.9-1", "1.10-1", "1:0.1-1"},
	} {
		for i, newer := range ascending[1:] {
			if older := ascending[i]; Compare(format, older, newer) >= 0 || Compare(format, newer, older) <= 0 {
				t.Errorf("as a %s, %s is not older than %s", format, older, newer)
			}
		}
	}
	if Compare(distro.RPM, "0:1.0-1", "1.0-1") != 0 {
		t.Error("an epoch of 0 is not the same as none")
	}
}

func TestTheIndexTellsDNFWhatAnRPMNeedsAndHolds(t *testing.T) {
	var index RPMIndex
	rpm := packagetest.Package{Name: "tool", Version: "1-1", Depends: []string{"lib >= 2"}}.RPM()
	if err := index.Add("tool.rpm", digest.FromBytes(rpm), int64(len(rpm)), bytes.NewReader(rpm)); err != nil {
		t.Fatal(err)
	}
	files, err := index.Files()
	primary := string(files["repodata/primary.xml"])
	for _, want := range []string{
		`<rpm:entry name="lib" flags="GE" epoch="0" ver="2">`,
		"<file>/opt/tool.version</file>",
		digest.FromBytes(rpm).Encoded(),
	} {
		if err != nil || !strings.Contains(primary, want) {
			t.Errorf("got %v, and want %s in:\n%s", err, want, primary)
		}
	}
}
