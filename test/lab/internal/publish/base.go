package publish

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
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
	entries, err := readRoot(root)
	if err != nil {
		return Base{}, err
	}
	var base Base
	for _, entry := range entries {
		switch file := path.Base(entry.Name); {
		// Links at the top, such as lib -> usr/lib, must come before any use.
		case libc.MatchString(file) || entry.Link != "" && file == entry.Name:
			base.Libc = append(base.Libc, entry)
		case file == "busybox":
			base.Shell = append(base.Shell, entry)
			for _, applet := range []string{"cat", "cp", "ip", "ls", "sh", "sleep"} {
				base.Shell = append(base.Shell, Entry{Name: path.Join(path.Dir(entry.Name), applet), Link: "busybox"})
			}
		default:
			base.Netfilter = append(base.Netfilter, entry)
		}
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

// readRoot lists those files and links of a root folder that an image can use.
func readRoot(root string) (entries []Entry, err error) {
	unused := regexp.MustCompile(`^(dev|var|usr/share|etc/(apt|dpkg|hostname|resolv\.conf))$|/gconv$`)
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, file fs.DirEntry, err error) error {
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
			entry.Link, err = os.Readlink(entry.Source)
		}
		entries = append(entries, entry)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the images' base: %w", err)
	}
	return entries, nil
}
