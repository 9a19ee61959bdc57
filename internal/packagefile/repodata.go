package packagefile

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"

	"github.com/opencontainers/go-digest"
	"github.com/sassoftware/go-rpmutils"
)

// RPMIndex collects what dnf must know of a folder of rpms. Hosts do not have createrepo.
type RPMIndex struct {
	XMLName  xml.Name       `xml:"metadata"`
	Common   string         `xml:"xmlns,attr"`
	RPM      string         `xml:"xmlns:rpm,attr"`
	Count    int            `xml:"packages,attr"`
	Packages []indexPackage `xml:"package"`
}

type indexPackage struct {
	Type     string       `xml:"type,attr"`
	Name     string       `xml:"name"`
	Arch     string       `xml:"arch"`
	Version  indexVersion `xml:"version"`
	Checksum checksum     `xml:"checksum"`
	Size     struct {
		Package int64 `xml:"package,attr"`
	} `xml:"size"`
	Location  location   `xml:"location"`
	Provides  []relation `xml:"format>rpm:provides>rpm:entry"`
	Requires  []relation `xml:"format>rpm:requires>rpm:entry"`
	Conflicts []relation `xml:"format>rpm:conflicts>rpm:entry"`
	Obsoletes []relation `xml:"format>rpm:obsoletes>rpm:entry"`
	// Files has every path, as a package may require any of them.
	Files []string `xml:"format>file"`
}

type indexVersion struct {
	Epoch   string `xml:"epoch,attr,omitempty"`
	Version string `xml:"ver,attr,omitempty"`
	Release string `xml:"rel,attr,omitempty"`
}

type relation struct {
	Name  string `xml:"name,attr"`
	Flags string `xml:"flags,attr,omitempty"`
	indexVersion
	// Pre is 1 for what a package's install scripts need.
	Pre int `xml:"pre,attr,omitempty"`
}

type checksum struct {
	Type  string `xml:"type,attr"`
	Value string `xml:",chardata"`
}

type location struct {
	Href string `xml:"href,attr"`
}

// Add reads the header of the rpm that the folder holds under a name.
func (x *RPMIndex) Add(name string, sum digest.Digest, size int64, file io.Reader) error {
	header, err := rpmutils.ReadHeader(file)
	if err != nil {
		return err
	}
	id, err := header.GetNEVRA()
	if err != nil {
		return err
	}
	p := indexPackage{
		Type:     "rpm",
		Name:     id.Name,
		Arch:     id.Arch,
		Version:  indexVersion{Epoch: id.Epoch, Version: id.Version, Release: id.Release},
		Checksum: checksum{Type: "sha256", Value: sum.Encoded()},
		Location: location{name},
	}
	p.Size.Package = size
	errs := make([]error, 5)
	p.Provides, errs[0] = relations(header, rpmutils.PROVIDENAME, rpmutils.PROVIDEFLAGS, rpmutils.PROVIDEVERSION)
	p.Requires, errs[1] = relations(header, rpmutils.REQUIRENAME, rpmutils.REQUIREFLAGS, rpmutils.REQUIREVERSION)
	p.Conflicts, errs[2] = relations(header, rpmutils.CONFLICTNAME, rpmutils.CONFLICTFLAGS, rpmutils.CONFLICTVERSION)
	p.Obsoletes, errs[3] = relations(header, rpmutils.OBSOLETENAME, rpmutils.OBSOLETEFLAGS, rpmutils.OBSOLETEVERSION)
	files, err := header.GetFiles()
	for _, f := range files {
		p.Files = append(p.Files, f.Name())
	}
	errs[4] = err
	x.Packages = append(x.Packages, p)
	return errors.Join(errs...)
}

const (
	comparison = rpmutils.RPMSENSE_LESS | rpmutils.RPMSENSE_GREATER | rpmutils.RPMSENSE_EQUAL
	forScripts = rpmutils.RPMSENSE_PREREQ | rpmutils.RPMSENSE_SCRIPT_PRE | rpmutils.RPMSENSE_SCRIPT_POST
	// featureOfRPM marks a requirement that rpm itself meets, and no package provides.
	featureOfRPM = 1 << 24
)

var comparisons = map[uint32]string{
	rpmutils.RPMSENSE_LESS:                              "LT",
	rpmutils.RPMSENSE_LESS | rpmutils.RPMSENSE_EQUAL:    "LE",
	rpmutils.RPMSENSE_EQUAL:                             "EQ",
	rpmutils.RPMSENSE_GREATER | rpmutils.RPMSENSE_EQUAL: "GE",
	rpmutils.RPMSENSE_GREATER:                           "GT",
}

func relations(header *rpmutils.RpmHeader, nameTag, flagsTag, versionTag int) ([]relation, error) {
	if !header.HasTag(nameTag) {
		return nil, nil
	}
	names, nameErr := header.GetStrings(nameTag)
	flags, flagsErr := header.GetUint32s(flagsTag)
	versions, versionErr := header.GetStrings(versionTag)
	if err := errors.Join(nameErr, flagsErr, versionErr); err != nil {
		return nil, err
	}
	if len(flags) != len(names) || len(versions) != len(names) {
		return nil, fmt.Errorf("its header's tag %d is malformed", nameTag)
	}
	var all []relation
	for i, name := range names {
		if flags[i]&featureOfRPM != 0 {
			continue
		}
		r := relation{Name: name, Flags: comparisons[flags[i]&comparison]}
		if r.Flags != "" {
			v := splitRPMVersion(versions[i])
			r.indexVersion = indexVersion{Epoch: v.Epoch, Version: v.Version, Release: v.Release}
		}
		if flags[i]&forScripts != 0 {
			r.Pre = 1
		}
		all = append(all, r)
	}
	return all, nil
}

// Files returns the index's files, by their paths in the folder.
func (x *RPMIndex) Files() (map[string][]byte, error) {
	x.Common = "http://linux.duke.edu/metadata/common"
	x.RPM = "http://linux.duke.edu/metadata/rpm"
	x.Count = len(x.Packages)
	primary, err := xml.Marshal(x)
	if err != nil {
		return nil, err
	}
	repomd := fmt.Appendf(nil, `<repomd xmlns="http://linux.duke.edu/metadata/repo"><data type="primary">`+
		`<checksum type="sha256">%s</checksum><location href="repodata/primary.xml"/></data></repomd>`,
		digest.FromBytes(primary).Encoded())
	return map[string][]byte{"repodata/primary.xml": primary, "repodata/repomd.xml": repomd}, nil
}
