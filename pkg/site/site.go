// Package site makes what a cluster's nodes share: the CAs, a kit for each
// node and the administrator's kubeconfig.
package site

import (
	"context"
	"fmt"

	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// Options say where a site folder is and how it is protected.
type Options struct {
	Dir string
	// Encrypt protects the folder with the passphrase. Once encrypted, it stays so.
	Encrypt    bool
	Passphrase func() (string, error)
	// DryRun works out the result, and writes nothing.
	DryRun bool
	// Stage is the stage, 1 to 3, that RotateCA or RotateKeys must write: the current
	// one again, or the next. Zero means the next, unless the current one was interrupted.
	Stage int
}

// Result describes a site folder.
type Result struct {
	ID         string `json:"id"`
	Generation int    `json:"generation"`
	// Created is true if the CAs are new.
	Created    bool     `json:"created"`
	Kits       []string `json:"kits"`
	Kubeconfig string   `json:"kubeconfig"`
	Encrypted  bool     `json:"encrypted"`
	// Founders are the etcd nodes that the site was created with.
	Founders []string `json:"founders"`
	// Rotation is the stage of a CA rotation that the kits carry: "trust-both", "reissue" or empty.
	Rotation string `json:"rotation,omitempty"`
	// Stage is the same as a number, 1 to 3. It is zero if the CAs were never rotated.
	Stage int `json:"stage,omitempty"`
	// Repeated is true if RotateCA or RotateKeys wrote the folder's current stage again.
	Repeated bool `json:"repeated,omitempty"`
	// ReplacedExpired is true if the latest rotation replaced expired CAs in one step.
	ReplacedExpired bool `json:"replacedExpired,omitempty"`
	// KeptCAs is true if the latest rotation keeps an old CA, because the key
	// of the new one was lost or the new one expired.
	KeptCAs bool `json:"keptCAs,omitempty"`
	// KeyStage is the stage, 1 to 3, of the latest key rotation. It is zero if the keys were never rotated.
	KeyStage int `json:"keyStage,omitempty"`
	// SecretsCipher is that of the newest key for secrets, which only RotateKeys changes.
	SecretsCipher string `json:"secretsCipher,omitempty"`
}

// Create writes a site folder, or brings one up to date with the cluster. It
// keeps the CAs, and gives every kit fresh certificates.
func Create(ctx context.Context, c *cluster.Cluster, opts Options) (*Result, error) {
	if err := c.CheckPatches(); err != nil {
		return nil, err
	}
	if err := CheckAuthorities(c); err != nil {
		return nil, err
	}
	f, err := createFolder(opts)
	if err != nil {
		return nil, err
	}
	defer f.close()
	s, created, err := f.loadOrCreate(c)
	if err != nil {
		return nil, err
	}
	if err := s.describe(c); err != nil {
		return nil, err
	}
	if err := s.checkAuthorities(c); err != nil {
		return nil, err
	}
	if err := s.checkExpiry(opts.Dir); err != nil {
		return nil, err
	}
	result, err := f.save(ctx, s)
	if err != nil {
		return nil, err
	}
	result.Created = created
	return result, nil
}

// Cluster returns the cluster that a site folder was last written for.
func Cluster(opts Options) (*cluster.Cluster, error) {
	s, err := loadSecrets(opts.Dir, seal.Keys{Passphrase: opts.Passphrase})
	if err != nil {
		return nil, fmt.Errorf("open the site folder: %w", err)
	}
	return s.cluster()
}

// Encrypted reports whether dir is an encrypted site folder.
func Encrypted(dir string) bool { return isSealed(find(dir, secretsFile)) }

func (s *secrets) result() *Result {
	return &Result{
		ID:              s.Site.ID,
		Generation:      s.Site.Generation,
		Encrypted:       s.encrypted,
		Founders:        s.Site.Founders,
		Rotation:        []string{"", "trust-both", "reissue"}[s.Site.Stage()],
		Stage:           kit.StageNumber(s.Site.Epoch),
		ReplacedExpired: s.Site.Rotation == kit.ReplacedExpired,
		KeptCAs:         s.Site.Rotation == kit.KeptCAs,
		KeyStage:        kit.StageNumber(s.Site.KeyEpoch),
		SecretsCipher:   s.newestKey().Cipher,
	}
}
