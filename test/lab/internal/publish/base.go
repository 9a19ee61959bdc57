package publish

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// Base is the layers that images share. Each needs Libc beneath it.
type Base struct {
	Libc      []Entry // for the dynamically linked Kubernetes of conda-forge
	Shell     []Entry // busybox
	Netfilter []Entry // iptables and nft
}

// SplitBase sorts the files of parts.ImageRoot into layers, so that an image
// carries, and a node unpacks, little that it does not use.
func SplitBase(root string) (Base, error) {
	libc := regexp.MustCompile(`^(ld-linux.*|lib(c|dl|pthread|resolv)\.so\.\d+)$`)
	unused := regexp.MustCompile(`^(dev|var|usr/share|etc/(apt|dpkg|hostname|resolv\.conf))$|/gconv$`)
	var base Base
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, file fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case file.IsDir() && unused.MatchString(name):
			return fs.SkipDir
		case file.IsDir() || unused.MatchString(name):
			return nil
		}
		entry := Entry{Name: name, Source: filepath.Join(root, name)}
		if file.Type() == fs.ModeSymlink {
			if entry.Link, err = os.Readlink(entry.Source); err != nil {
				return err
			}
		}
		switch {
		// Links at the top, such as lib -> usr/lib, must come before any use.
		case libc.MatchString(file.Name()) || entry.Link != "" && !strings.Contains(name, "/"):
			base.Libc = append(base.Libc, entry)
		case file.Name() == "busybox":
			base.Shell = append(base.Shell, entry)
			for _, applet := range []string{"cat", "cp", "ip", "ls", "sh", "sleep"} {
				base.Shell = append(base.Shell, Entry{Name: path.Join(path.Dir(name), applet), Link: "busybox"})
			}
		default:
			base.Netfilter = append(base.Netfilter, entry)
		}
		return nil
	})
	if err != nil {
		return Base{}, fmt.Errorf("read the images' base: %w", err)
	}
	// Debian makes these links in a script, which extracting does not run.
	for _, tool := range []string{"iptables", "ip6tables"} {
		for _, suffix := range []string{"", "-save", "-restore"} {
			base.Netfilter = append(base.Netfilter, Entry{Name: "usr/sbin/" + tool + suffix, Link: "xtables-nft-multi"})
		}
	}
	base.Libc = append(base.Libc, Entry{Name: "run/"}, Entry{Name: "tmp/"})
	return base, nil
}
