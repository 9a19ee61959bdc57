// Package packagetest builds debs, rpms and signed repositories for tests.
package packagetest

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/google/rpmpack"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

// Package installs one file, /opt/NAME.version, which holds its version.
type Package struct {
	// Version has the form 1.0-1. With no Architecture, the package suits all.
	Name, Version, Architecture string
	// The relations are in their format's own words.
	Depends, Conflicts, Obsoletes []string
}

func (p Package) control() string {
	text := fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: %s\nMaintainer: tests\nDescription: a test\n",
		p.Name, p.Version, cmp.Or(p.Architecture, "all"))
	if len(p.Depends) > 0 {
		text += "Depends: " + strings.Join(p.Depends, ", ") + "\n"
	}
	if len(p.Conflicts) > 0 {
		text += "Conflicts: " + strings.Join(p.Conflicts, ", ") + "\n"
	}
	return text
}

// Deb returns it as a deb.
func (p Package) Deb() []byte {
	deb := []byte("!<arch>\n")
	add := func(name string, content []byte) {
		deb = fmt.Appendf(deb, "%-16s%-12d%-6d%-6d%-8o%-10d`\n%s", name, 0, 0, 0, 0o644, len(content), content)
		if len(content)%2 == 1 {
			deb = append(deb, '\n')
		}
	}
	add("debian-binary", []byte("2.0\n"))
	add("control.tar.gz", upstreamtest.Tarball(map[string][]byte{"./control": []byte(p.control())}))
	add("data.tar.gz", upstreamtest.Tarball(map[string][]byte{"./opt/" + p.Name + ".version": []byte(p.Version)}))
	return deb
}

// RPM returns it as an rpm.
func (p Package) RPM() []byte {
	version, release, _ := strings.Cut(p.Version, "-")
	rpm := must(rpmpack.NewRPM(rpmpack.RPMMetaData{
		Name:      p.Name,
		Version:   version,
		Release:   release,
		Arch:      p.Architecture,
		Requires:  relations(p.Depends),
		Conflicts: relations(p.Conflicts),
		Obsoletes: relations(p.Obsoletes),
	}))
	rpm.AddFile(rpmpack.RPMFile{
		Name: "/opt/" + p.Name + ".version", Body: []byte(p.Version), Mode: 0o644, Owner: "root", Group: "root",
	})
	var file bytes.Buffer
	check(rpm.Write(&file))
	return file.Bytes()
}

func relations(texts []string) (all rpmpack.Relations) {
	for _, text := range texts {
		check(all.Set(text))
	}
	return all
}

// check is for work in memory, which only a mistake in a test can make fail.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
