// Package site makes what a cluster's nodes share: the CAs, a kit for each
// node and the administrator's kubeconfig.
package site

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"filippo.io/age"
	"github.com/gofrs/flock"

	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Options say where a site folder is and how it is protected.
type Options struct {
	Dir string
	// Encrypt protects the folder with the passphrase. Once encrypted, it stays so.
	Encrypt    bool
	Passphrase func() (string, error)
	// DryRun works out the result, and writes nothing.
	DryRun bool
}

// Result describes a site folder.
type Result struct {
	ID         string `json:"id"`
	Generation int    `json:"generation"`
	// Created is true if the CAs are new.
	Created    bool     `json:"created"`
	Kits       []string `json:"kits"`
	Kubeconfig string   `json:"kubeconfig"`
	// Rotation is the stage of a CA rotation that the kits carry: "trust-both", "reissue" or empty.
	Rotation string `json:"rotation,omitempty"`
}

// Create writes a site folder, or brings one up to date with the cluster. It
// keeps the CAs, and gives every kit fresh certificates.
func Create(ctx context.Context, c *cluster.Cluster, opts Options) (*Result, error) {
	if !opts.DryRun {
		if err := os.MkdirAll(filepath.Join(opts.Dir, "kits"), 0o700); err != nil {
			return nil, err
		}
	}
	return update(ctx, c, opts, func(s *secrets) error { return s.checkAuthorities(c) })
}

// Cluster returns the cluster that a site folder was last written for.
func Cluster(opts Options) (*cluster.Cluster, error) {
	s, err := loadSecrets(opts.Dir, seal.Keys{Passphrase: opts.Passphrase})
	if err != nil {
		return nil, fmt.Errorf("open the site folder: %w", err)
	}
	return cluster.Parse(clusterFile, s.files[clusterFile])
}

func update(ctx context.Context, c *cluster.Cluster, opts Options, change func(*secrets) error) (*Result, error) {
	lock := flock.New(opts.Dir, flock.SetFlag(os.O_RDONLY))
	if locked, err := lock.TryLock(); err == nil && !locked { // Media that cannot lock still work.
		return nil, fmt.Errorf("another nodeinstall is writing %s", opts.Dir)
	}
	defer lock.Close()

	keys := seal.Keys{Passphrase: opts.Passphrase}
	s, err := loadSecrets(opts.Dir, keys)
	created := errors.Is(err, fs.ErrNotExist)
	if created {
		if kits, _ := os.ReadDir(filepath.Join(opts.Dir, "kits")); len(kits) > 0 {
			return nil, fmt.Errorf("%s has kits but no %s, and new CAs would not fit the cluster; put that file back, or choose another folder", opts.Dir, secretsFile)
		}
		s, err = newSecrets(c)
	}
	if err != nil {
		return nil, err
	}
	if err := errors.Join(s.describe(c), change(s)); err != nil {
		return nil, err
	}
	result := &Result{ID: s.Site.ID, Generation: s.Site.Generation, Created: created, Rotation: []string{"", "trust-both", "reissue"}[s.Site.Stage()]}
	if opts.DryRun {
		return result, nil
	}
	var to []age.Recipient
	if opts.Encrypt || s.encrypted {
		if to, err = keys.ToPassphrase(); err != nil {
			return nil, err
		}
	}
	if err := s.save(ctx, c, opts.Dir, to, result); err != nil {
		return nil, err
	}
	return result, nil
}

// describe records the cluster, and counts a generation if it changed.
func (s *secrets) describe(c *cluster.Cluster) error {
	bare := *c
	bare.Certificates.Authorities = cluster.Authorities{}
	data, err := bare.Marshal()
	if err != nil || bytes.Equal(data, s.files[clusterFile]) {
		return err
	}
	if old, err := cluster.Parse(clusterFile, s.files[clusterFile]); err == nil && old.Name != c.Name {
		return fmt.Errorf("this folder is the site of cluster %s, not %s; give each cluster a folder of its own", old.Name, c.Name)
	}
	s.files[clusterFile] = data
	s.Site.Generation++
	var members []string
	for _, n := range c.With(cluster.Etcd) {
		members = append(members, n.Name)
	}
	if !slices.ContainsFunc(members, func(name string) bool { return slices.Contains(s.Site.Founders, name) }) {
		s.Site.Founders = members
	}
	return nil
}
