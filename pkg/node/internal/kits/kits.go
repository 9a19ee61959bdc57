// Package kits finds a node's kit, and decides whether the node may change to it.
package kits

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/certs"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Take has the session work towards the kit at a path, which may be a folder of kits.
func Take(ctx context.Context, s *session.Session, file string, keys seal.Keys) error {
	name := ""
	if s.Own != nil {
		name = s.Own.Node.Name
	}
	k, err := pick(s.Host, file, name, keys)
	if err != nil {
		return err
	}
	return Use(ctx, s, k)
}

// Use has the session work towards a kit, if the node may change to it.
func Use(ctx context.Context, s *session.Session, k *session.Kit) (err error) {
	switch {
	case s.Own != nil:
		err = checkChange(s.Own.Kit, k.Kit)
		if err == nil {
			err = checkKeys(s.Own.Keyring().Names(), k.Kit)
		}
		if err == nil {
			err = checkRotation(ctx, s, k.Kit)
		}
	case s.Lost.Kit && !certs.TrustsInstalled(s.Host.Files, k.Kit):
		err = step.Advise(errors.New("the kit's CAs are not those that this node has"),
			"use this cluster's current kit, or run `nodeinstall reset` first")
	case s.Lost.Kit:
		err = checkKeys(config.InstalledKeys(s.Host.Files.ReadFile), k.Kit)
	}
	if err != nil {
		return err
	}
	// A kit that only has fresh certificates changes nothing that could fail.
	if s.Own == nil || !s.State.Installed || k.Site.Generation == s.Own.Site.Generation &&
		k.Site.KeyEpoch == s.Own.Site.KeyEpoch && reflect.DeepEqual(k.Cluster, s.Own.Cluster) {
		s.Own = k
	}
	s.UseKit(k)
	return nil
}

// ReadAll loads a folder's kits, by the names of their nodes. A file stands for a folder that has only that kit.
func ReadAll(h host.Host, dir string, keys seal.Keys) (map[string]*session.Kit, error) {
	named, others, isFolder := candidates(h, dir, "")
	if !isFolder {
		named = []string{dir}
	}
	all := map[string]*session.Kit{}
	for _, file := range slices.Concat(named, others) {
		k, err := load(h.Files, file, keys)
		if err != nil {
			return nil, err
		}
		if other := all[k.Node.Name]; other != nil && !bytes.Equal(other.Raw, k.Raw) {
			return nil, fmt.Errorf("%s has two different kits for %s; copy the site folder's kits again", dir, k.Node.Name)
		}
		all[k.Node.Name] = k
	}
	return all, nil
}

func load(files disk.FS, file string, keys seal.Keys) (*session.Kit, error) {
	f, err := files.Open(file)
	if err != nil {
		return nil, fmt.Errorf("read the kit: %w", err)
	}
	defer f.Close()
	k, err := read(f, keys)
	if err != nil {
		return nil, fmt.Errorf("read kit %s: %w", file, err)
	}
	return k, nil
}

func read(r io.Reader, keys seal.Keys) (*session.Kit, error) {
	plain, err := keys.Open(r)
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(io.LimitReader(plain, filetar.MaxSize+1))
	if err != nil {
		return nil, err
	}
	return session.ParseKit(raw)
}

// pick loads a kit. From a folder it takes one with an address of this host,
// and looks first at those with the node's or the host's name.
func pick(h host.Host, file, name string, keys seal.Keys) (*session.Kit, error) {
	named, others, isFolder := candidates(h, file, name)
	if !isFolder {
		return load(h.Files, file, keys)
	}
	addresses, err := h.Network.Addresses()
	if err != nil {
		return nil, err
	}
	var unreadable error
	for i, candidate := range slices.Concat(named, others) {
		k, err := load(h.Files, candidate, keys)
		switch {
		case err != nil && i < len(named):
			return nil, err
		case err != nil:
			unreadable = err
		case slices.ContainsFunc(addresses, func(a host.Address) bool { return a.IP.String() == k.Node.Address }):
			return k, nil
		}
	}
	if len(named) > 0 { // Preflight will name the address that it lacks.
		return load(h.Files, named[0], keys)
	}
	return nil, errors.Join(
		fmt.Errorf("no kit in %s is for this host, which is called %s and has [%s]; "+
			"check cluster.yaml, or name the kit's file", file, h.Kernel.Hostname(), listAddresses(addresses)),
		unreadable)
}

// candidates lists a folder's kits. Sticks formatted with FAT change the case of names, and macOS adds "._" files.
func candidates(h host.Host, dir, name string) (named, others []string, isFolder bool) {
	entries, err := h.Files.ReadDir(dir)
	if err != nil {
		return nil, nil, false
	}
	if i := slices.IndexFunc(entries, func(entry string) bool { return strings.EqualFold(entry, "kits") }); i >= 0 {
		return candidates(h, path.Join(dir, entries[i]), name)
	}
	hostname := strings.ToLower(h.Kernel.Hostname())
	short, _, _ := strings.Cut(hostname, ".")
	for _, entry := range entries {
		base, isKit := strings.CutSuffix(strings.ToLower(entry), ".kit")
		switch {
		case !isKit || strings.HasPrefix(base, "."):
		case base == name || base == hostname || base == short:
			named = append(named, path.Join(dir, entry))
		default:
			others = append(others, path.Join(dir, entry))
		}
	}
	return named, others, true
}

func listAddresses(addresses []host.Address) string {
	var ips []string
	for _, a := range addresses {
		ips = append(ips, a.IP.String())
	}
	return strings.Join(ips, ", ")
}

// checkChange refuses a kit that a node cannot change to.
func checkChange(old, k *kit.Kit) error {
	if old.Site.ID != k.Site.ID {
		return step.Advise(
			fmt.Errorf("this node belongs to cluster %s (site %s), and the kit is another cluster's: %s (site %s)",
				old.Cluster.Name, old.Site.ID, k.Cluster.Name, k.Site.ID),
			"use this cluster's kit, or run `nodeinstall reset` first")
	}
	if k.Site.Generation < old.Site.Generation {
		return step.Advise(
			fmt.Errorf("the kit is of generation %d, and this node already has generation %d",
				k.Site.Generation, old.Site.Generation),
			"use the site folder's current kit; if that folder was recovered from an older kit or backup, "+
				"recover it again, into an empty folder, with --generation %d", old.Site.Generation)
	}
	if k.Site.KeyEpoch < old.Site.KeyEpoch && k.Node.Has(cluster.ControlPlane) {
		return step.Advise(errors.New("the kit is from an earlier stage of key rotation than this node"), currentKeys)
	}
	if old.Node.Name != k.Node.Name && old.Node.Address != k.Node.Address {
		return step.Advise(fmt.Errorf("this node is %s, and the kit is that of %s", old.Node.Name, k.Node.Name),
			"use %s.kit, or give --kit the folder of all kits", old.Node.Name)
	}
	var errs []error
	now := fixedFields(k)
	for i, was := range fixedFields(old) {
		if was != now[i] {
			errs = append(errs, fmt.Errorf("%s cannot change on an installed node: it is %s, and the kit says %s",
				was.name, was.value, now[i].value))
		}
	}
	if len(errs) > 0 {
		return step.Advise(errors.Join(errs...),
			"undo that in cluster.yaml and rerun `nodeinstall site create`, or run `nodeinstall reset` first")
	}
	return nil
}

type field struct{ name, value string }

func fixedFields(k *kit.Kit) []field {
	c := k.Cluster
	roles := slices.Clone(k.Node.Roles)
	if k.Node.Has(cluster.ControlPlane) { // There, the role worker is only the lack of a taint.
		roles = slices.DeleteFunc(roles, func(r cluster.Role) bool { return r == cluster.Worker })
	}
	return []field{
		{"the node's name", k.Node.Name},
		{"the node's address", k.Node.Address},
		{"the node's roles", fmt.Sprint(roles)},
		{"network.pods", c.Network.Pods},
		{"network.services", c.Network.Services},
		{"network.domain", c.Network.Domain},
		{"network.plugin", c.Network.Plugin},
		{"network.backend", c.Network.Backend},
		{"kubeProxy.mode", c.KubeProxy.Mode},
		{"etcd.dataDir", c.Etcd.DataDir},
		{"etcd.extraArgs.wal-dir", cmp.Or(c.Etcd.ExtraArgs["wal-dir"], "not set")},
		{"api.extraArgs.etcd-prefix", cmp.Or(c.API.ExtraArgs["etcd-prefix"], "/registry")},
		{"containerd.dataDir", c.Containerd.DataDir},
		{"kubelet.dataDir", c.Kubelet.DataDir},
	}
}
