package site

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"time"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// RecoverOptions configure Recover. The passphrase serves both the source and the folder.
type RecoverOptions struct {
	Options
	// IdentityFile holds the age key that opens the source, in place of the passphrase.
	IdentityFile string
	// Generation raises the site's generation, for a source that is older than the nodes' kits.
	Generation int
}

// Recovered describes a rebuilt site folder.
type Recovered struct {
	Result
	// Cluster is the cluster's name, and ClusterFile the path of its file.
	Cluster     string `json:"cluster"`
	ClusterFile string `json:"clusterFile"`
	// Expired is true if a CA has expired. No kits are written until RotateCA replaces it.
	Expired bool `json:"expired,omitempty"`
	// NextKeysLost is true at stage 1 of a CA rotation, when no kit holds the new CAs' keys.
	NextKeysLost bool `json:"nextKeysLost,omitempty"`
}

// Recover rebuilds a site folder from source, which is a control plane's kit or
// a backup that a control plane took. It never overwrites another site, or a
// newer state of this one.
func Recover(ctx context.Context, source string, opts RecoverOptions) (*Recovered, error) {
	k, err := loadSource(ctx, source, seal.Keys{Passphrase: opts.Passphrase, IdentityFile: opts.IdentityFile})
	if err != nil {
		return nil, err
	}
	if opts.Generation != 0 && opts.Generation < k.Site.Generation {
		return nil, fmt.Errorf("generation %d is lower than generation %d of %s, and nodes would refuse the kits; "+
			"leave --generation out, or give a higher one", opts.Generation, k.Site.Generation, source)
	}
	s, err := secretsOf(k)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", source, err)
	}
	f, err := createFolder(opts.Options)
	if err != nil {
		return nil, err
	}
	defer f.close()
	generation := max(opts.Generation, k.Site.Generation)
	if err := f.takeOver(s, generation); err != nil {
		return nil, err
	}
	s.Site.Generation = generation
	result, err := f.save(ctx, s)
	if err != nil {
		return nil, err
	}
	path, err := f.writeClusterFile(s.files[clusterFile])
	if err != nil {
		return nil, err
	}
	lost := s.Site.Stage() == kit.TrustBoth && len(s.authority(waiting(kit.KubernetesCA)).Key) == 0
	return &Recovered{
		Result: *result, Cluster: k.Cluster.Name, ClusterFile: path, Expired: s.expired(), NextKeysLost: lost,
	}, nil
}

// secretsOf returns the secrets that a control plane's kit was made from.
func secretsOf(k *kit.Kit) (*secrets, error) {
	text, err := k.Cluster.Marshal()
	if err != nil {
		return nil, err
	}
	s := &secrets{Site: k.Site, files: filetar.Files{clusterFile: text}}
	for _, name := range kit.Shared(k.Node) {
		if len(k.Files[name]) == 0 {
			return nil, fmt.Errorf("its kit has no %s; use another control plane's", name)
		}
		s.files[name] = k.Files[name]
	}
	if ring, has := k.Files[kit.KeyringFile]; has {
		s.files[kit.KeyringFile] = ring
	}
	return s, nil
}

// takeOver refuses a folder that s must not replace, and adds to s the keys that only the folder has.
func (f *folder) takeOver(s *secrets, generation int) error {
	old, err := loadSecrets(f.Dir, f.keys)
	if errors.Is(err, fs.ErrNotExist) {
		return f.takeOverKits(s)
	}
	if err != nil {
		return fmt.Errorf("%w\nit may be another site's; move it away, or choose another folder with -o", err)
	}
	// With the same content, this is a repeat, which may have raised the generation.
	repeat := old.Site.Generation <= generation && old.sameContent(s)
	if !repeat {
		if err := checkNotNewer(f.Dir, old.Site, s.Site); err != nil {
			return err
		}
		if old.Site.Generation == s.Site.Generation {
			return fmt.Errorf("%s has generation %d too, but other settings or CAs; choose another folder with -o",
				f.Dir, old.Site.Generation)
		}
	}
	if lacking := s.keyring().Lacks(old.keyring().Names()); lacking != "" {
		return fmt.Errorf("%s has the key for secrets %q, and the source does not; choose another folder with -o",
			f.Dir, lacking)
	}
	s.inherit(old)
	return nil
}

// takeOverKits is takeOver for a folder that has lost its secrets.
func (f *folder) takeOverKits(s *secrets) error {
	for _, path := range f.allKits() {
		k, err := kit.Load(path, f.keys)
		if err != nil {
			return fmt.Errorf("%w\nit may be another site's; move it away, or choose another folder with -o", err)
		}
		if err := checkNotNewer(path, k.Site, s.Site); err != nil {
			return err
		}
		s.encrypted = s.encrypted || isSealed(path)
	}
	return nil
}

func checkNotNewer(path string, found, source kit.Site) error {
	const advice = "use a newer kit or backup, or choose another folder with -o"
	switch {
	case found.ID != source.ID:
		return fmt.Errorf("%s belongs to site %s, and the source to site %s; choose another folder with -o",
			path, found.ID, source.ID)
	case found.Generation > source.Generation:
		return fmt.Errorf("%s has generation %d, and the source only generation %d; %s",
			path, found.Generation, source.Generation, advice)
	case found.Epoch > source.Epoch:
		return fmt.Errorf("%s has a later stage of CA rotation than the source; %s", path, advice)
	case found.KeyEpoch > source.KeyEpoch:
		return fmt.Errorf("%s has a later stage of key rotation than the source; %s", path, advice)
	}
	return nil
}

// sameContent reports whether s has all that recovered has, whatever their generations.
func (s *secrets) sameContent(recovered *secrets) bool {
	for name, data := range recovered.files {
		if !bytes.Equal(s.files[name], data) {
			return false
		}
	}
	return s.Site.ID == recovered.Site.ID && s.Site.Epoch == recovered.Site.Epoch &&
		s.Site.KeyEpoch == recovered.Site.KeyEpoch
}

// inherit keeps every key of an earlier state of the same site.
func (s *secrets) inherit(old *secrets) {
	for _, name := range kit.Authorities() {
		if !bytes.Equal(old.authority(name).Key, s.authority(name).Key) {
			old.retire(name)
		}
		next := old.authority(waiting(name))
		if s.Site.Stage() != kit.TrustBoth || !s.trusts(name, string(next.Cert)) {
			old.retire(waiting(name))
			old.removeAuthority(waiting(name))
		}
	}
	maps.Copy(old.files, s.files)
	s.files = old.files
	s.encrypted = old.encrypted
}

// writeClusterFile writes cluster.yaml, and returns its path. A different file
// of that name is the user's, so the recovered one goes beside it.
func (f *folder) writeClusterFile(text []byte) (string, error) {
	for _, name := range []string{clusterFile, "cluster.recovered.yaml"} {
		path := find(f.Dir, name)
		existing, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || bytes.Equal(existing, text) {
			return path, f.writePlain(path, text)
		}
	}
	path := find(f.Dir, time.Now().UTC().Format("cluster.recovered-20060102T150405Z.yaml"))
	return path, f.writePlain(path, text)
}

func (f *folder) writePlain(path string, text []byte) error {
	if f.DryRun {
		return nil
	}
	return atomicfile.WriteSecret(path, text) // containerd.config may hold a password.
}
