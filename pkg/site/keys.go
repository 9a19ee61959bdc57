package site

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// RotateKeys moves a site folder to the next stage of replacing the key for secrets and the token
// signing key, or to opts.Stage, and rewrites the kits. The stages are: accept both, use the new, drop
// the old token key. Every control plane must take its new kit before the next stage. Old keys for
// secrets stay in the kits, for reading only, so that older backups can be restored.
func RotateKeys(ctx context.Context, opts Options) (*Result, error) {
	f, err := openFolder(opts)
	if err != nil {
		return nil, err
	}
	defer f.close()
	s, err := f.load()
	if err != nil {
		return nil, err
	}
	c, err := s.cluster()
	if err != nil {
		return nil, err
	}
	if err := s.checkExpiry(f.Dir); err != nil {
		return nil, err
	}
	finished := f.keyStageFinished(s.Site.KeyEpoch, c)
	advances, err := f.advancesKeys(s.Site.KeyEpoch, finished)
	if err != nil {
		return nil, err
	}
	if advances && !finished { // This is the last chance to issue the current stage's kits.
		if _, err := f.save(ctx, s); err != nil {
			return nil, err
		}
	}
	if advances {
		if err := s.advanceKeys(c); err != nil {
			return nil, err
		}
	}
	result, err := f.save(ctx, s)
	if err != nil {
		return nil, err
	}
	result.Repeated = !advances
	return result, nil
}

// advancesKeys reports whether the stage to write is the next, and not the current one again.
func (f *folder) advancesKeys(epoch int, finished bool) (bool, error) {
	next := kit.StageNumber(epoch + 1)
	switch {
	case f.Stage < 0 || f.Stage > stages:
		return false, KeyRotation.noSuchStage(f.Stage)
	case f.Stage == 0:
		return finished, nil
	case f.Stage == next || f.Stage == kit.StageNumber(epoch):
		return f.Stage == next, nil
	}
	return false, KeyRotation.wrongStage(f, epoch)
}

func (f *folder) keyStageDir(epoch int) string {
	dir := f.Dir
	for name := range strings.SplitSeq(kit.KeyStageFolder(epoch), "/") {
		dir = find(dir, name)
	}
	return dir
}

// keyStageFinished reports whether the stage's own folder has every control plane's kit, and the folder kits no older.
func (f *folder) keyStageFinished(epoch int, c *cluster.Cluster) bool {
	if epoch == 0 {
		return true
	}
	current, kept := kitFiles(f.kitsDir()), kitFiles(f.keyStageDir(epoch))
	return !slices.ContainsFunc(c.With(cluster.ControlPlane), func(n cluster.Node) bool {
		k, err := kit.Load(cmp.Or(current[n.Name], kept[n.Name]), f.keys)
		return kept[n.Name] == "" || err != nil || k.Site.KeyEpoch != epoch
	})
}

// advanceKeys moves the keys to the next stage. Each stage reads and
// accepts what those before and after it write and sign.
func (s *secrets) advanceKeys(c *cluster.Cluster) error {
	ring := s.keyring()
	s.Site.KeyEpoch++
	s.Site.Generation++
	switch s.Site.KeyStage() {
	case kit.AcceptBoth:
		private, public, err := pki.NewTokenKey()
		if err != nil {
			return err
		}
		// Two copies of a folder must never give one name to different keys.
		name := fmt.Sprintf("key-%d-%.8s", len(ring.Keys), strings.ToLower(rand.Text()))
		ring.Keys = slices.Insert(ring.Keys, 1, newKey(name, c))
		ring.NextTokenKey = string(private)
		s.files[kit.TokenPublic] = slices.Concat(s.files[kit.TokenPublic], public)
	case kit.UseNew:
		slices.Reverse(ring.Keys[:2])
		s.files[kit.EncryptionKey] = []byte(ring.Keys[0].Secret)
		s.files[kit.TokenKey] = []byte(ring.NextTokenKey)
		ring.NextTokenKey = ""
	default:
		public, err := pki.TokenPublic(s.files[kit.TokenKey])
		if err != nil {
			return err
		}
		s.files[kit.TokenPublic] = public
	}
	s.setKeyring(ring)
	return nil
}

func newKey(name string, c *cluster.Cluster) kit.Key {
	secret := make([]byte, kit.KeySize)
	rand.Read(secret) //nolint:errcheck // It never fails.
	cipher := cmp.Or(c.API.SecretsCipher, kit.DefaultCipher)
	return kit.Key{Name: name, Cipher: cipher, Secret: base64.StdEncoding.EncodeToString(secret)}
}

func (s *secrets) keyring() kit.Keyring { return (&kit.Kit{Files: s.files}).Keyring() }

func (s *secrets) setKeyring(ring kit.Keyring) {
	s.files[kit.KeyringFile], _ = json.MarshalIndent(ring, "", "  ") // It holds only strings.
}

// newestKey is the one in use, or the one that is about to replace it.
func (s *secrets) newestKey() kit.Key {
	if s.Site.KeyStage() == kit.AcceptBoth {
		return s.keyring().Keys[1]
	}
	return s.keyring().Keys[0]
}
