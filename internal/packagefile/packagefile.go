// Package packagefile reads debs and rpms.
package packagefile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"strings"

	"github.com/sassoftware/go-rpmutils"
	"pault.ag/go/debian/deb"
	"pault.ag/go/debian/version"

	"github.com/kubeferry/kubeferry/internal/distro"
)

// Identity is what a package says of itself. An rpm's Version is [EPOCH:]VERSION-RELEASE.
type Identity struct{ Name, Version, Architecture string }

// Identify reads a package's header, and checks that the rest is whole.
func Identify(format distro.Format, file io.ReaderAt) (Identity, error) {
	read, verify := identifyDeb, verifyDeb
	if format == distro.RPM {
		read, verify = identifyRPM, verifyRPM
	}
	id, err := read(file)
	if err != nil {
		return id, fmt.Errorf("it is not a package in the format %s: %w", format, err)
	}
	if !distro.IsPackageName(id.Name) || !distro.IsPackageVersion(id.Version) {
		return id, fmt.Errorf("its name %q or its version %q is malformed", id.Name, id.Version)
	}
	if err := verify(file); err != nil {
		return id, fmt.Errorf("it is damaged or cut short; get another copy: %w", err)
	}
	return id, nil
}

// verifyDeb unpacks the files, which has the compression's own checksum compared.
func verifyDeb(file io.ReaderAt) error {
	read, err := deb.Load(file, "")
	if err != nil {
		return err
	}
	defer read.Close()
	member := read.ArContent["data."+read.DataExt]
	if _, err := member.Data.ReadAt(make([]byte, 1), member.Size-1); err != nil {
		return io.ErrUnexpectedEOF
	}
	files, err := deb.DecompressorFor(path.Ext(member.Name))(io.NewSectionReader(member.Data, 0, member.Size))
	if err != nil {
		return err
	}
	defer files.Close()
	_, err = io.Copy(io.Discard, files)
	return err
}

// verifyRPM compares its digests. The host checks its signature.
func verifyRPM(file io.ReaderAt) error {
	_, _, err := rpmutils.Verify(io.NewSectionReader(file, 0, math.MaxInt64), nil)
	return err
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
