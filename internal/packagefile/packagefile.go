// Package packagefile reads debs and rpms.
package packagefile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/sassoftware/go-rpmutils"
	"pault.ag/go/debian/deb"
	"pault.ag/go/debian/version"

	"github.com/kubeferry/kubeferry/internal/distro"
)

// Identity is what a package says of itself. An rpm's Version is [EPOCH:]VERSION-RELEASE.
type Identity struct{ Name, Version, Architecture string }

// Identify reads a package's header.
func Identify(format distro.Format, file io.ReaderAt) (Identity, error) {
	read := identifyDeb
	if format == distro.RPM {
		read = identifyRPM
	}
	id, err := read(file)
	if err != nil {
		return id, fmt.Errorf("it is not a package in the format %s: %w", format, err)
	}
	if !distro.IsPackageName(id.Name) || !distro.IsPackageVersion(id.Version) {
		return id, fmt.Errorf("its name %q or its version %q is malformed", id.Name, id.Version)
	}
	return id, nil
}

func identifyDeb(file io.ReaderAt) (Identity, error) {
	read, err := deb.Load(file, "")
	if err != nil {
		return Identity{}, err
	}
	defer read.Close()
	fields := read.Control.Values
	return Identity{Name: fields["Package"], Version: fields["Version"], Architecture: fields["Architecture"]}, nil
}

func identifyRPM(file io.ReaderAt) (Identity, error) {
	header, err := rpmutils.ReadHeader(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		return Identity{}, err
	}
	if header.IsSource() {
		return Identity{}, errors.New("it holds source code")
	}
	id, err := header.GetNEVRA()
	if err != nil {
		return Identity{}, err
	}
	full := strings.TrimPrefix(id.Epoch+":"+id.Version+"-"+id.Release, "0:")
	return Identity{Name: id.Name, Version: full, Architecture: id.Arch}, nil
}

// Compare orders two versions as the format's own tools do.
func Compare(format distro.Format, a, b string) int {
	if format == distro.RPM {
		return rpmutils.NEVRAcmp(splitRPMVersion(a), splitRPMVersion(b))
	}
	first, _ := version.Parse(a) // A malformed version counts as the oldest.
	second, _ := version.Parse(b)
	return version.Compare(first, second)
}

func splitRPMVersion(text string) rpmutils.NEVRA {
	epoch, rest, hasEpoch := strings.Cut(text, ":")
	if !hasEpoch {
		epoch, rest = "0", text
	}
	number, release, _ := strings.Cut(rest, "-")
	return rpmutils.NEVRA{Epoch: epoch, Version: number, Release: release}
}
