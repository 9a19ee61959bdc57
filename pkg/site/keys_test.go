package site

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

func rotateKeysTo(t *testing.T, dir string, stage int) *Result {
	t.Helper()
	return must(RotateKeys(t.Context(), Options{Dir: dir, Stage: stage}))
}

func wantFormat(t *testing.T, path, header string, format int) {
	t.Helper()
	text := must(filetar.Unpack(bytes.NewReader(read(path))))[header]
	if !bytes.Contains(text, fmt.Appendf(nil, `"format": %d,`, format)) {
		t.Errorf("%s is not of format %d", path, format)
	}
}

func TestNeighbouringStagesOfAKeyRotationWorkTogether(t *testing.T) {
	dir := newSite(t)
	kits := []*kit.Kit{kitOf(dir, "cp1")}
	for range 4 {
		rotateKeysTo(t, dir, 0)
		kits = append(kits, kitOf(dir, "cp1"))
	}
	var tokens, secrets []string
	for _, reader := range kits {
		var accepts, reads string
		for _, writer := range kits {
			public := must(pki.TokenPublic(writer.Files[kit.TokenKey]))
			accepts += fmt.Sprint(bytes.Contains(reader.Files[kit.TokenPublic], public))[:1]
			reads += fmt.Sprint(slices.Contains(reader.Keyring().Keys, writer.Keyring().Keys[0]))[:1]
		}
		tokens = append(tokens, accepts)
		secrets = append(secrets, reads)
	}
	expect.Equal(t, "tokens", "[ttfff ttttt ttttt ffttt ffttt]", fmt.Sprint(tokens))
	expect.Equal(t, "secrets", "[ttfff ttttt ttttt ttttt ttttt]", fmt.Sprint(secrets))
	kept := must(kit.Load(dir+"/rotation/keys-1/stage-1/cp1.kit", seal.Keys{}))
	expect.Equal(t, "the first rotation's kit", 1, kept.Site.KeyEpoch)
}

func TestOnlyWhatHasAKeyringNeedsTheNewerFormat(t *testing.T) {
	dir := newSite(t)
	wantFormat(t, dir+"/"+secretsFile, headerFile, 1)
	wantFormat(t, dir+"/kits/cp1.kit", "kit.json", 1)
	rotateKeysTo(t, dir, 1)
	wantFormat(t, dir+"/"+secretsFile, headerFile, 2)
	for node, format := range map[string]int{"cp1": 2, "e1": 1, "w1": 1} {
		wantFormat(t, dir+"/kits/"+node+".kit", "kit.json", format)
	}
}

func TestAnInterruptedKeyStageIsRepeated(t *testing.T) {
	dir := newSite(t)
	stale := read(dir + "/kits/cp2.kit")
	rotateKeysTo(t, dir, 0)
	keys := kitOf(dir, "cp1").Keyring()
	write(dir+"/kits/cp2.kit", stale)
	expect.Equal(t, "repeated", true, rotateKeysTo(t, dir, 0).Repeated)
	expect.Equal(t, "keys", keys, kitOf(dir, "cp2").Keyring())
}

func TestAFolderIsRecoveredAtEveryKeyStage(t *testing.T) {
	dir := newSite(t)
	before := t.TempDir() + "/cp1.kit"
	write(before, read(dir+"/kits/cp1.kit"))
	for stage := 1; stage <= stages; stage++ {
		rotateKeysTo(t, dir, stage)
		found := t.TempDir()
		must(Recover(t.Context(), dir+"/kits/cp1.kit", RecoverOptions{Options: Options{Dir: found}}))
		wantSameCAs(t, kitOf(dir, "cp2"), kitOf(found, "cp2"))
		expect.Equal(t, "keys", kitOf(dir, "cp2").Keyring(), kitOf(found, "cp2").Keyring())
	}
	_, err := Recover(t.Context(), before, RecoverOptions{Options: Options{Dir: dir}, Generation: 9})
	wantError(t, err, "use a newer kit")
}

func TestACipherAppliesOnlyToNewKeys(t *testing.T) {
	c := parse("")
	c.API.SecretsCipher = "aescbc"
	fresh := t.TempDir()
	must(Create(t.Context(), c, Options{Dir: fresh}))
	expect.Equal(t, "a new site's", "aescbc", kitOf(fresh, "cp1").Keyring().Keys[0].Cipher)

	dir := newSite(t)
	old := kitOf(dir, "cp1").Keyring()
	must(Create(t.Context(), c, Options{Dir: dir}))
	expect.Equal(t, "an existing site's", old, kitOf(dir, "cp1").Keyring())
	rotateKeysTo(t, dir, 1)
	rotateKeysTo(t, dir, 2)
	keys := kitOf(dir, "cp1").Keyring().Keys
	expect.Equal(t, "the new key's", "aescbc", keys[0].Cipher)
	expect.Equal(t, "the old key", old.Keys, keys[1:])
}

// The sample is site-v1 after stage 1 of a key rotation. It is never regenerated.
func TestTheSampleWithAKeyringMeansTheSame(t *testing.T) {
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS(samples+"site-v2")))
	ring := kitOf(dir, "cp1").Keyring()
	expect.Equal(t, "the key in use", kitOf(sampleDir, "cp1").Keyring().Keys[0], ring.Keys[0])
	s := must(loadSecrets(dir, seal.Keys{}))
	expect.Equal(t, "the folder's keys", ring, s.keyring())
	must(0, s.advanceKeys(sampleCluster))
	expect.Equal(t, "the next key", ring.Keys[1], s.keyring().Keys[0])
	expect.Equal(t, "the next token key", ring.NextTokenKey, string(s.files[kit.TokenKey]))
}

func FuzzKeyring(f *testing.F) {
	f.Add(kitOf(samples+"site-v2", "cp1").Files[kit.KeyringFile], 1)
	f.Fuzz(func(t *testing.T, data []byte, epoch int) {
		s := &secrets{Site: kit.Site{KeyEpoch: epoch}, files: filetar.Files{kit.KeyringFile: data}}
		if kit.CheckKeyring(s.Site, s.files) == nil && s.newestKey().Secret == "" {
			t.Error("it accepted an empty key")
		}
	})
}
