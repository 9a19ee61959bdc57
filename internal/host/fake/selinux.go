package fake

import (
	"fmt"
	"path"
	"strings"
)

// SELinuxModule has the name of the one module that semodule has added to the policy, or nothing.
const SELinuxModule = "/var/lib/selinux/module"

func (m *Machine) semodule(args []string) ([]byte, error) {
	switch args[1] {
	case "--install":
		if m.disk.Text(args[2]) == "" {
			return nil, fmt.Errorf("%s: no such file", args[2])
		}
		m.disk.Put(SELinuxModule, strings.TrimSuffix(path.Base(args[2]), ".cil"))
	case "--remove":
		m.disk.Put(SELinuxModule, "")
	}
	return []byte(m.disk.Text(SELinuxModule)), nil
}
