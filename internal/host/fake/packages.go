package fake

import (
	"fmt"
	"slices"
	"strings"
)

// PackageDatabase has a line for each installed package: "installed NAME VERSION all".
const PackageDatabase = "/var/lib/dpkg/status"

// aptGet installs each NAME=VERSION from the files given. A package's file names one that it conflicts with.
func (m *Machine) aptGet(args []string) error {
	installed := slices.Collect(strings.Lines(m.disk.Text(PackageDatabase)))
	isPackage := func(name string) func(string) bool {
		return func(line string) bool { return strings.HasPrefix(line, "installed "+name+" ") }
	}
	for i := 2; i < len(args); i++ {
		switch name, version, isWanted := strings.Cut(args[i], "="); {
		case args[i] == "--option":
			i++
		case args[i] == "--with-source":
			if rival := m.disk.Text(args[i+1]); slices.ContainsFunc(installed, isPackage(rival)) {
				return fmt.Errorf("a package conflicts with %s", rival)
			}
		case isWanted:
			installed = append(slices.DeleteFunc(installed, isPackage(name)), "installed "+name+" "+version+" all\n")
		}
	}
	if !slices.Contains(args, "--simulate") {
		m.disk.Put(PackageDatabase, strings.Join(installed, ""))
	}
	return nil
}
