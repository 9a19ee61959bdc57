package inventory

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

const maxDepth = 100

// varsExtensions are in the order in which Ansible tries them. It reads only the first that exists.
var varsExtensions = []string{"", ".yml", ".yaml", ".json"}

func (inv *Inventory) readGroupVars(dir string) error {
	owners := map[string]Vars{}
	for _, g := range inv.Groups {
		for spelling := range g.spellings {
			owners[spelling] = g.fileVars
		}
	}
	return inv.readVarsFolder(dir, "group", owners)
}

func (inv *Inventory) readHostVars(dir string) error {
	for _, host := range inv.Hosts {
		inv.fileVars[host] = Vars{}
	}
	return inv.readVarsFolder(dir, "host", inv.fileVars)
}

// readVarsFolder fills each owner's variables from the file or folder that has its name.
func (inv *Inventory) readVarsFolder(dir, what string, owners map[string]Vars) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	unread := map[string]bool{}
	for _, e := range entries {
		if !hidden(e.Name()) {
			unread[e.Name()] = true
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(owners)) {
		i := slices.IndexFunc(varsExtensions, func(extension string) bool { return unread[owner+extension] })
		if i < 0 {
			continue
		}
		name := owner + varsExtensions[i]
		delete(unread, name)
		if err := inv.readVarsPath(filepath.Join(dir, name), owners[owner]); err != nil {
			return err
		}
	}
	if len(unread) > 0 {
		inv.notef("left out %s in %s, as Ansible does: it reads one file or folder for each %s of the inventory",
			strings.Join(slices.Sorted(maps.Keys(unread)), ", "), dir, what)
	}
	return nil
}

// readVarsPath reads a file, or a folder's files in name order.
func (inv *Inventory) readVarsPath(path string, into Vars) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return inv.readVarsFile(path, into)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, e := range entries {
		extension := filepath.Ext(e.Name())
		if hidden(e.Name()) || !slices.Contains(varsExtensions, extension) || e.IsDir() && extension != "" {
			continue
		}
		if err := inv.readVarsPath(filepath.Join(path, e.Name()), into); err != nil {
			return err
		}
	}
	return nil
}

func (inv *Inventory) readVarsFile(path string, into Vars) error {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return err
	}
	err = parseVars(data, into)
	if errors.Is(err, errEncrypted) {
		inv.notef("left out %s, which Ansible Vault encrypted; if it holds more than passwords, "+
			"run `ansible-vault decrypt` on it in a copy of the inventory, and import that", path)
		return nil
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

func parseVars(data []byte, into Vars) error {
	text, err := decodeText(data)
	if err != nil {
		return err
	}
	if strings.HasPrefix(text, vaultHeader) {
		return errEncrypted
	}
	if err := strictyaml.Limit([]byte(text), MaxSize, maxDepth); err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || len(document.Content) == 0 {
		return err
	}
	dropRepeatedKeys(&document)
	return readVars(document.Content[0], into)
}

// dropRepeatedKeys keeps the last value of each key, as Ansible does. The YAML library would refuse the file.
func dropRepeatedKeys(n *yaml.Node) {
	for _, child := range n.Content {
		dropRepeatedKeys(child)
	}
	if n.Kind != yaml.MappingNode {
		return
	}
	last := map[string]*yaml.Node{}
	for pair := range slices.Chunk(n.Content, 2) {
		last[pair[0].Value] = pair[0]
	}
	var kept []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		if last[pair[0].Value] == pair[0] {
			kept = append(kept, pair...)
		}
	}
	n.Content = kept
}
