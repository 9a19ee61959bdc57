package fake

import (
	"errors"
	"strings"
)

// ownersDir has a file with the owner and mode of each folder that `install` made. The fake's own files have neither.
const ownersDir = "/var/lib/fake-owners"

func (m *Machine) installFolder(path string, given flags) error {
	if !strings.Contains(m.disk.Text("/etc/passwd"), given["group"]) {
		return errors.New("install: invalid group")
	}
	m.disk.Put(ownersDir+path, given["owner"]+":"+given["group"]+" "+strings.TrimLeft(given["mode"], "0"))
	return nil
}

func (m *Machine) statFolder(path string) ([]byte, error) {
	if !m.disk.Exists(ownersDir + path) {
		return nil, errors.New("stat: no such file or directory")
	}
	return []byte(m.disk.Text(ownersDir + path)), nil
}
