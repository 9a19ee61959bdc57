package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Load reads an inventory file or a folder of them, and then the group_vars and
// host_vars beside the file or in the folder.
func Load(path string) (*Inventory, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	inv := newInventory()
	dir := path
	if info.IsDir() {
		err = inv.readFolder(path)
	} else {
		dir = filepath.Dir(path)
		err = inv.readFile(path)
	}
	if err != nil {
		return nil, err
	}
	inv.addKubesprayGroups()
	if err := inv.readGroupVars(filepath.Join(dir, "group_vars")); err != nil {
		return nil, err
	}
	if err := inv.readHostVars(filepath.Join(dir, "host_vars")); err != nil {
		return nil, err
	}
	return inv, nil
}

func (inv *Inventory) notef(format string, args ...any) {
	inv.Notes = append(inv.Notes, fmt.Sprintf(format, args...))
}

func (inv *Inventory) readFile(path string) error {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return err
	}
	if err := inv.read(data); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

func (inv *Inventory) readFolder(dir string) error {
	paths, err := inv.inventoryFiles(dir)
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		return fmt.Errorf("%s has no inventory file; give the folder that has inventory.ini or hosts.yaml", dir)
	}
	for _, path := range paths {
		// Ansible would skip the file, but it may be the one that has the hosts.
		if err := inv.readFile(path); err != nil {
			return fmt.Errorf("%w\nif that file is not part of the inventory, give the inventory's file and not its folder", err)
		}
	}
	if len(paths) > 1 {
		inv.notef("merged the inventory files %s; to import only one, give its path", strings.Join(paths, ", "))
	}
	return nil
}

// notInventories are what Ansible and Kubespray keep in an inventory's folder.
var notInventories = []string{"group_vars", "host_vars", "vars_plugins", "artifacts", "credentials", "patches"}

// inventoryFiles lists a folder's inventories in the order in which Ansible merges them.
func (inv *Inventory) inventoryFiles(dir string) (paths []string, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if hidden(e.Name()) || slices.Contains(notInventories, e.Name()) {
			continue
		}
		path := filepath.Join(dir, e.Name())
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		switch extension := filepath.Ext(path); {
		case info.IsDir():
			below, err := inv.inventoryFiles(path)
			if err != nil {
				return nil, err
			}
			paths = append(paths, below...)
		case extension == ".ini" || slices.Contains(varsExtensions, extension):
			paths = append(paths, path)
		default:
			inv.notef("left out %s, which is not named like an INI or YAML inventory", path)
		}
	}
	return paths, nil
}

// hidden reports whether a name is that of an editor's or macOS's own file.
func hidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") }
