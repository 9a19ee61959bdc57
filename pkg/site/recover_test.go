package site

import (
	"bytes"
	"io"
	"maps"
	"os"
	"testing"
	"testing/synctest"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

func into(dir string) RecoverOptions { return RecoverOptions{Options: Options{Dir: dir}} }

func TestRecoverRebuildsTheSameSite(t *testing.T) {
	lost := newSite(t)
	must(Create(t.Context(), parse(secondWorker), Options{Dir: lost}))
	dir := t.TempDir() + "/site"
	for range 2 {
		result := must(Recover(t.Context(), lost+"/kits/cp2.kit", into(dir)))
		if !bytes.Equal(read(lost+"/"+secretsFile), read(dir+"/"+secretsFile)) {
			t.Error("the secrets differ from the lost ones")
		}
		if len(result.Kits) != 5 || len(read(result.Kubeconfig)) == 0 || result.ClusterFile != dir+"/cluster.yaml" {
			t.Errorf("got %+v", result)
		}
	}
	c := must(cluster.Load(dir + "/cluster.yaml"))
	must(Create(t.Context(), c, Options{Dir: dir}))
	if diff := cmp.Diff(kitOf(lost, "w2").Site, kitOf(dir, "w2").Site); diff != "" {
		t.Error(diff)
	}
}

func TestRecoverReadsAnEncryptedBackup(t *testing.T) {
	identity := must(age.GenerateX25519Identity())
	var sealed bytes.Buffer
	must(0, seal.Write(&sealed, []age.Recipient{identity.Recipient()}, func(w io.Writer) error {
		_, err := w.Write(read(samples + "node-v1/etcd.backup"))
		return err
	}))
	stick := t.TempDir()
	write(stick+"/backup", sealed.Bytes())
	write(stick+"/key", []byte(identity.String()))

	opts := into(t.TempDir())
	_, err := Recover(t.Context(), stick+"/backup", opts)
	wantError(t, err, "it is encrypted")
	opts.IdentityFile = stick + "/key"
	result := must(Recover(t.Context(), stick+"/backup", opts))
	if k := must(kit.Load(result.Kits[0], seal.Keys{})); k.Site.ID != result.ID || len(k.Files["ca.key"]) == 0 {
		t.Errorf("got %+v", result)
	}
}

func TestRecoverRefusesWhatCannotRebuildASite(t *testing.T) {
	lost := newSite(t)
	write(lost+"/empty", nil)
	dir := t.TempDir()
	for source, want := range map[string]string{
		"kits/w1.kit": "a worker, and holds no CA key\nuse the kit of a control plane",
		"kits/e1.kit": "only the etcd CA's key\nuse the kit of a control plane",
		"kits":        "is a folder",
		"empty":       "is empty",
		secretsFile:   "not a kit",
	} {
		_, err := Recover(t.Context(), lost+"/"+source, into(dir))
		wantError(t, err, want)
	}
	if files := filesIn(dir); len(files) > 0 {
		t.Errorf("it wrote %d files", len(files))
	}
}

func TestRecoverOverwritesNoOtherSiteAndNothingNewer(t *testing.T) {
	dir := newSite(t)
	older := t.TempDir() + "/cp1.kit"
	write(older, read(dir+"/kits/cp1.kit"))
	must(Create(t.Context(), parse(secondWorker), Options{Dir: dir}))
	foreign := newSite(t) + "/kits/cp1.kit"
	refused := func() {
		files := filesIn(dir)
		opts := into(dir)
		opts.Generation = 9
		_, err := Recover(t.Context(), older, opts)
		wantError(t, err, "has generation 2, and the source only generation 1")
		_, err = Recover(t.Context(), foreign, opts)
		wantError(t, err, "belongs to site")
		if !maps.Equal(files, filesIn(dir)) {
			t.Error("the folder changed")
		}
	}
	refused()
	must(0, os.Remove(dir+"/"+secretsFile))
	refused()

	write(dir+"/cluster.yaml", []byte("# the user's"))
	result := must(Recover(t.Context(), dir+"/kits/cp1.kit", into(dir)))
	if string(read(dir+"/cluster.yaml")) != "# the user's" || len(must(cluster.Load(result.ClusterFile)).Nodes) != 5 {
		t.Errorf("the cluster file is in %s", result.ClusterFile)
	}
}

func TestRecoverRaisesTheGeneration(t *testing.T) {
	lost := newSite(t)
	must(Create(t.Context(), parse(secondWorker), Options{Dir: lost}))
	opts := into(t.TempDir())
	opts.Generation = 1
	_, err := Recover(t.Context(), lost+"/kits/cp1.kit", opts)
	wantError(t, err, "generation 1 is lower than generation 2")
	for _, opts.Generation = range []int{0, 7, 7, 8} {
		must(Recover(t.Context(), lost+"/kits/cp1.kit", opts))
		if got := kitOf(opts.Dir, "w1").Site.Generation; got != max(2, opts.Generation) {
			t.Errorf("asked for generation %d, got %d", opts.Generation, got)
		}
	}
	opts.Generation = 0
	_, err = Recover(t.Context(), lost+"/kits/cp1.kit", opts)
	wantError(t, err, "has generation 8")
}

func TestARecoveredRotationCutsNoNodeOff(t *testing.T) {
	for stage, wantEpoch := range map[int]int{1: 6, 2: 3} {
		lost := newSite(t)
		original := kitOf(lost, "cp1")
		for range stage {
			rotateTo(t, lost, 0)
		}
		dir := t.TempDir()
		recovered := must(Recover(t.Context(), lost+"/kits/cp1.kit", into(dir)))
		if recovered.NextKeysLost != (stage == 1) {
			t.Errorf("stage %d gave %+v", stage, recovered)
		}
		installed := kitOf(lost, "cp1") // The nodes never take the recovered kits of this stage.
		for installed.Site.Epoch < wantEpoch {
			result := rotateTo(t, dir, 0)
			next := kitOf(dir, "cp1")
			if next.Site.Epoch != installed.Site.Epoch+1 || !accepts(installed, next) || !accepts(next, installed) {
				t.Fatalf("from stage %d, epoch %d cuts off epoch %d", stage, next.Site.Epoch, installed.Site.Epoch)
			}
			if result.KeptCAs != (stage == 1 && next.Site.Epoch <= 3) {
				t.Errorf("from stage %d, epoch %d gave %+v", stage, next.Site.Epoch, result)
			}
			installed = next
		}
		if bytes.Contains(installed.Files["ca.crt"], original.Files["ca.crt"]) {
			t.Errorf("from stage %d, the old CA is still trusted", stage)
		}
	}
}

func TestARecoveredRotationTakesTheSitesOwnCAAgain(t *testing.T) {
	own := must(pki.NewAuthority("own"))
	lost := newSite(t)
	must(RotateCA(t.Context(), withOwnCA(own), Options{Dir: lost}))
	dir := t.TempDir()
	must(Recover(t.Context(), lost+"/kits/cp1.kit", into(dir)))
	must(RotateCA(t.Context(), withOwnCA(own), Options{Dir: dir, Stage: 2}))
	if !bytes.Equal(kitOf(dir, "cp1").Authority(kit.EtcdCA).Signer(), own.Cert) {
		t.Error("the site's own CA does not sign")
	}
}

func TestRecoverKeepsTheKeysThatOnlyTheFolderHas(t *testing.T) {
	dir := newSite(t)
	original := kitOf(dir, "cp1")
	stale := t.TempDir()
	must(0, os.CopyFS(stale, os.DirFS(dir)))
	rotateTo(t, dir, 1)
	must(Recover(t.Context(), dir+"/kits/cp1.kit", into(dir)))
	if result := rotateTo(t, dir, 2); result.KeptCAs {
		t.Error("the waiting CAs were lost")
	}
	must(Recover(t.Context(), dir+"/kits/cp1.kit", into(stale)))
	wantSameCAs(t, kitOf(dir, "cp1"), kitOf(stale, "cp1"))
	wantKeysKept(t, stale, original)
}

func TestASiteWithExpiredCAsIsRecoveredAndReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost := newSite(t)
		passYears(11)
		dir := t.TempDir()
		if result := must(Recover(t.Context(), lost+"/kits/cp1.kit", into(dir))); !result.Expired {
			t.Errorf("got %+v", result)
		}
		rotateTo(t, dir, 3)
		if k := kitOf(dir, "cp1"); !accepts(k, k) {
			t.Error("the new kit is not valid")
		}
	})
}
