package packages

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/packagefile"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

type dnf struct{ host host.Host }

// replaced finds the packages that a transaction's table shows as obsoleted.
var replaced = regexp.MustCompile(`(?m)^\s+replacing\s+(\S+?)(?:\.(?:noarch|x86_64|aarch64))?\s`)

func (d dnf) list(ctx context.Context) ([]packagefile.Identity, error) {
	const format = `installed %{NAME} %{EPOCHNUM}:%{VERSION}-%{RELEASE} %{ARCH}\n`
	listing, err := runTool(ctx, d.host, command.New("rpm", "--query", "--all", "--queryformat", format))
	return parseInstalled(listing), err
}

// try has rpm test the transaction, which also finds conflicts of files and missing signatures.
func (d dnf) try(ctx context.Context, r repository) error {
	if err := d.writeIndex(r); err != nil {
		return err
	}
	table, err := d.run(ctx, r, "--setopt=tsflags=test")
	if err != nil {
		return err
	}
	offered := slices.Collect(maps.Values(r.files))
	for _, match := range replaced.FindAllStringSubmatch(table, -1) {
		if !slices.ContainsFunc(offered, func(p archive.Package) bool { return p.Name == match[1] }) {
			return fmt.Errorf("dnf would remove %s, which one of them replaces", match[1])
		}
	}
	return nil
}

func (d dnf) install(ctx context.Context, r repository) error {
	_, err := d.run(ctx, r)
	return err
}

func (d dnf) writeIndex(r repository) error {
	var index packagefile.RPMIndex
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		file, err := d.host.Files.Open(path.Join(r.dir, name))
		if err != nil {
			return err
		}
		err = index.Add(name, r.files[name].File.Digest, r.files[name].File.Size, file)
		_ = file.Close()
		if err != nil {
			return fmt.Errorf("read the package %s: %w", r.files[name].Name, err)
		}
	}
	files, err := index.Files()
	if err != nil {
		return err
	}
	if err := d.host.Files.MkdirAll(path.Join(r.dir, "repodata"), 0o755); err != nil {
		return err
	}
	for name, data := range files {
		if err := disk.Write(d.host.Files, path.Join(r.dir, name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// run leaves the host's gpgcheck as it is. The index is our own, so there is no signature on that to check.
func (d dnf) run(ctx context.Context, r repository, flags ...string) (string, error) {
	args := append([]string{
		"dnf", "--assumeyes", "--repofrompath=kubeferry," + r.dir, "--repo=kubeferry",
		"--setopt=cachedir=" + path.Join(r.dir, "cache"), "--setopt=install_weak_deps=0",
		"--setopt=kubeferry.repo_gpgcheck=0", "--setopt=kubeferry.module_hotfixes=1",
		"--setopt=installonly_limit=0", "--disableplugin=subscription-manager",
	}, flags...)
	args = append(args, "install")
	for _, p := range r.wanted {
		args = append(args, p.Name+"-"+p.Version+"."+p.Architecture)
	}
	out, err := runTool(ctx, d.host, command.New(args...))
	const advice = "give it their key with `rpm --import KEY`; a distribution's own is in /etc/pki/rpm-gpg"
	switch {
	case err != nil && strings.Contains(out, "do not have any GPG public keys"): // A page of settings follows.
		return out, errors.New("this host checks packages' signatures, and has no key yet; " + advice)
	case err != nil && strings.Contains(out, "GPG"):
		return out, fmt.Errorf("%w\nthis host checks packages' signatures; %s", err, advice)
	}
	return out, err
}
