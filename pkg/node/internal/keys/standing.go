// Package keys sees a cluster through a rotation of the key for secrets and the token signing key.
//
// Two API servers work together if each accepts the keys that the other uses. Every control plane
// has its keys' names on record in etcd, and takes a kit or starts its API server only if that stays
// true. A restore takes the record back, and each control plane then corrects its own entry.
package keys

import (
	"context"
	"errors"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// standing is where a control plane is in the rotations.
type standing struct {
	Epoch int `json:"epoch"`
	// Accepts names the keys whose tokens it accepts. It signs and encrypts with the first.
	Accepts []string `json:"accepts"`
}

const (
	// standings has no entry for a control plane with the site's first keys.
	standings record.Folder[standing] = record.Prefix + "keys/"
	// rewritten names the key that all secrets are known to be encrypted with.
	rewritten record.Key[string] = record.Prefix + "rewritten"
)

func standingOf(k *kit.Kit) standing {
	names := k.Keyring().Names()
	if k.Site.KeyStage() == kit.Settled {
		return standing{k.Site.KeyEpoch, names[:1]}
	}
	return standing{k.Site.KeyEpoch, names[:2]}
}

func (a standing) accepted() []string {
	if len(a.Accepts) == 0 {
		return []string{kit.FirstKey}
	}
	return a.Accepts
}

func (a standing) uses() string { return a.accepted()[0] }

func (a standing) equal(b standing) bool {
	return a.Epoch == b.Epoch && slices.Equal(a.accepted(), b.accepted())
}

func (a standing) worksWith(b standing) bool {
	return slices.Contains(a.accepted(), b.uses()) && slices.Contains(b.accepted(), a.uses())
}

// drops reports whether a rejects tokens that b accepts.
func (a standing) drops(b standing) bool {
	return slices.ContainsFunc(b.accepted(), func(name string) bool { return !slices.Contains(a.accepted(), name) })
}

// reachedByAnother reports whether a control plane but self has these keys, or later ones that work with them.
func (a standing) reachedByAnother(all map[string]standing, self string) bool {
	for name, other := range all {
		if name != self && (other.equal(a) || other.Epoch > a.Epoch && other.worksWith(a)) {
			return true
		}
	}
	return false
}

var errNotOnRecord = errors.New("the cluster's record of this node's keys is out of date")

// announce puts the keys of the node's own kit on record. One that is only being tried may yet be rolled back.
func announce(ctx context.Context, s *session.Session, c etcd.Client, stored standing, dry bool) error {
	own := standingOf(s.Own.Kit)
	switch {
	case own.equal(stored):
		return nil
	case dry:
		return errNotOnRecord
	}
	done, err := rewritten.Get(ctx, c)
	if err != nil {
		return err
	}
	if done != "" && done != own.uses() {
		if err := c.Delete(ctx, string(rewritten)); err != nil {
			return err
		}
	}
	return standings.Key(s.Own.Node.Name).Set(ctx, c, false, own)
}

// Announce corrects an installed control plane's entry that a restore has taken back.
func Announce(ctx context.Context, s *session.Session) error {
	return s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		stored, err := standings.Key(s.Own.Node.Name).Get(ctx, c)
		if err != nil || stored.Epoch >= s.Own.Site.KeyEpoch {
			return err
		}
		return announce(ctx, s, c, stored, false)
	})(ctx)
}
