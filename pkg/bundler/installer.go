package bundler

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// packInstaller stores nodeinstall uncompressed, so that tar alone can take it out.
func (p *project) packInstaller(ctx context.Context, dir, platform string) (archive.File, error) {
	name, err := findInstaller(dir, path.Base(platform))
	if err != nil {
		return archive.File{}, err
	}
	program, err := os.Open(name)
	if err != nil {
		return archive.File{}, err
	}
	defer program.Close()
	var b archive.Blob
	var stamp version.Finder
	b.Digest, b.Size, err = p.cache.Put(func(w io.Writer) error {
		_, err := blob.Copy(ctx, io.MultiWriter(w, &stamp), program)
		if err != nil {
			return err
		}
		return checkInstallerVersion(name, stamp.Found)
	})
	if err != nil {
		return archive.File{}, err
	}
	return archive.File{
		Name: catalog.Installer, Version: "v" + version.Number, Core: true, Platform: platform, Roles: cluster.Roles(), SHA256: b.Digest.Encoded(),
		Entries: []archive.Entry{{Path: "/usr/local/bin/" + catalog.Installer, Mode: 0o755, Content: b, Stored: b}},
	}, nil
}

// checkInstallerVersion refuses another release's installer, which the bundle would label as this one's.
func checkInstallerVersion(name, found string) error {
	if found == version.Number {
		return nil
	}
	origin := "is from kubeferry " + found
	if found == "" {
		origin = "has no version (it is from kubeferry 0.1.0, or is another program)"
	}
	return fmt.Errorf("the installer %s %s, and this bundle command is from kubeferry %s\n"+
		"install or build both from one release, or name the folder of that release's installers with --installers",
		name, origin, version.Number)
}

// findInstaller looks where `make installers`, `make install` and the packages put it.
func findInstaller(dir, arch string) (string, error) {
	dirs := []string{dir}
	if dir == "" {
		self, err := os.Executable()
		if err == nil {
			self, err = filepath.EvalSymlinks(self)
		}
		if err != nil {
			return "", err
		}
		dirs = []string{filepath.Dir(self), filepath.Join(self, "..", "..", "lib", "kubeferry")}
	}
	for _, dir := range dirs {
		for _, name := range []string{catalog.Installer + "-linux-" + arch, catalog.Installer} {
			info, err := buildinfo.ReadFile(filepath.Join(dir, name))
			if err == nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "GOARCH", Value: arch}) &&
				slices.Contains(info.Settings, debug.BuildSetting{Key: "GOOS", Value: "linux"}) {
				return filepath.Join(dir, name), nil
			}
		}
	}
	return "", fmt.Errorf("found no %s-linux-%s in %s\n"+
		"run `make installers` in kubeferry's source folder, which puts it in bin/, "+
		"or name the folder that has it with --installers",
		catalog.Installer, arch, strings.Join(dirs, " or "))
}
