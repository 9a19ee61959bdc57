package site

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

func TestAStageRepeatsAdvancesOrIsRefused(t *testing.T) {
	dir := newSite(t)
	_, err := RotateCA(t.Context(), nil, Options{Dir: dir, Stage: 3})
	wantError(t, err, "no CA rotation has started", "--stage 1")
	for epoch, stage := range []int{1, 2, 3, 1} {
		first := rotateTo(t, dir, stage)
		before := kitOf(dir, "cp1")
		again := rotateTo(t, dir, stage)
		after := kitOf(dir, "cp1")
		if first.Repeated || !again.Repeated || after.Site.Epoch != epoch+1 || after.Site.Generation != epoch+2 {
			t.Errorf("stage %d gave %+v, then %+v", stage, first, again)
		}
		wantSameCAs(t, before, after)

		files := filesIn(dir)
		_, err := RotateCA(t.Context(), nil, Options{Dir: dir, Stage: (stage+1)%3 + 1})
		wantError(t, err, fmt.Sprintf("is at CA rotation stage %d of 3", stage))
		if !maps.Equal(files, filesIn(dir)) {
			t.Error("a refused stage changed the folder")
		}
	}
}

// interrupt leaves a folder as a run does that is stopped after authorities.tar.
func interrupt(t *testing.T, dir string, stage int) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := RotateCA(ctx, nil, Options{Dir: dir, Stage: stage})
	wantError(t, err, "canceled")
}

func TestARerunFinishesAnInterruptedStage(t *testing.T) {
	dir := newSite(t)
	interrupt(t, dir, 1)
	if result := rotateTo(t, dir, 0); result.Stage != 1 || !result.Repeated {
		t.Fatalf("with no kit rewritten, the rerun gave %+v", result)
	}
	for stage := 2; stage <= 3; stage++ {
		old := read(dir + "/kits/w1.kit")
		rotateTo(t, dir, 0)
		write(dir+"/kits/w1.kit", old)
		if result := rotateTo(t, dir, 0); result.Stage != stage || kitOf(dir, "w1").Site.Epoch != stage {
			t.Fatalf("with one kit of stage %d missing, the rerun gave %+v", stage, result)
		}
	}
	must(0, os.RemoveAll(dir+"/kits"))
	if result := rotateTo(t, dir, 0); result.Stage != 1 {
		t.Errorf("with the kits moved to their nodes, the next run gave %+v", result)
	}
}

func TestEveryStagesKitsAndTheOldKeysAreKept(t *testing.T) {
	dir := newSite(t)
	original := kitOf(dir, "cp1")
	interrupt(t, dir, 1)
	rotateTo(t, dir, 2)
	rotateTo(t, dir, 3)
	for stage := 1; stage <= 3; stage++ {
		if epoch := stageKit(dir, stage, "w1").Site.Epoch; epoch != stage {
			t.Errorf("stage-%d holds epoch %d", stage, epoch)
		}
	}
	wantKeysKept(t, dir, original)
	if bytes.Contains(read(dir+"/kits/cp1.kit"), original.Files["ca.key"]) {
		t.Error("a kit holds a retired key")
	}
	rotateTo(t, dir, 0)
	if epoch := stageKit(dir, 3, "w1").Site.Epoch; epoch != 3 {
		t.Errorf("after one run too many, stage-3 holds epoch %d", epoch)
	}
}

func TestKeptKitsFollowTheClusterFileAndEncryption(t *testing.T) {
	opts := Options{Dir: t.TempDir()}
	must(Create(t.Context(), parse(secondWorker), opts))
	rotateTo(t, opts.Dir, 1)
	rotateTo(t, opts.Dir, 2)
	opts.Encrypt, opts.Passphrase = true, passphrase
	must(Create(t.Context(), parse(""), opts))
	files := filesIn(opts.Dir)
	for path, data := range files {
		if strings.Contains(path, "w2") || strings.Contains(data, "PRIVATE KEY") {
			t.Errorf("%s is a departed node's, or is not encrypted", path)
		}
	}
	if files["rotation/stage-1/w1.kit"] == "" {
		t.Error("a kit of stage 1 is gone")
	}
}

func withOwnCA(ca pki.Authority) *cluster.Cluster {
	c := parse("")
	c.Certificates.Authorities.Etcd = cluster.Authority{Cert: string(ca.Cert), Key: string(ca.Key)}
	return c
}

func TestARepeatOfStageOneRefusesOtherCAs(t *testing.T) {
	opts := Options{Dir: newSite(t), Stage: 1}
	c := withOwnCA(must(pki.NewAuthority("own")))
	must(RotateCA(t.Context(), c, opts))
	must(RotateCA(t.Context(), c, opts))
	_, err := RotateCA(t.Context(), withOwnCA(must(pki.NewAuthority("other"))), opts)
	wantError(t, err, "other CAs than CA rotation stage 1")
}

// passYears moves the clock of a synctest bubble, which takes no real time.
func passYears(years time.Duration) { <-time.After(years * 365 * 24 * time.Hour) }

func TestExpiredCAsAreReplacedInOneStep(t *testing.T) {
	for epoch, wantEpoch := range []int{3, 3, 3, 6} {
		synctest.Test(t, func(t *testing.T) {
			dir := newSite(t)
			for range epoch {
				rotateTo(t, dir, 0)
			}
			old := kitOf(dir, "cp1")
			passYears(11)

			files := filesIn(dir)
			_, err := Create(t.Context(), parse(secondWorker), Options{Dir: dir})
			wantError(t, err, "expired on", "`nodeinstall certs rotate-ca --site "+dir+" --stage 3`")
			_, err = RotateCA(t.Context(), nil, Options{Dir: dir, Stage: 1})
			wantError(t, err, "expired on")
			if !maps.Equal(files, filesIn(dir)) {
				t.Error("a refused command changed the folder")
			}

			result := rotateTo(t, dir, 0)
			k := kitOf(dir, "cp1")
			if !result.ReplacedExpired || k.Site.Epoch != wantEpoch || k.Site.Generation != old.Site.Generation+1 {
				t.Errorf("epoch %d became %+v", epoch, k.Site)
			}
			for _, name := range kit.Authorities() {
				if len(must(pki.ParseCerts(k.Authority(name).Cert))) != 1 || !accepts(k, k) {
					t.Errorf("%s is not one valid CA", name)
				}
			}
			wantKeysKept(t, dir, old)
			if len(kitFiles(dir+"/rotation/stage-1")) > 0 {
				t.Error("kits with the expired CAs are still offered")
			}
			rotateTo(t, dir, 3)
			wantSameCAs(t, k, kitOf(dir, "cp1"))
		})
	}
}

func TestOneExpiredCAOfTheSitesOwnReplacesAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := withOwnCA(must(pki.NewAuthority("own")))
		passYears(9)
		opts := Options{Dir: t.TempDir()}
		must(Create(t.Context(), c, opts))
		old := kitOf(opts.Dir, "cp1")
		passYears(2)
		_, err := cluster.Parse("cluster.yaml", must(c.Marshal()))
		wantError(t, err, "expired on", "nodeinstall certs rotate-ca --site DIR --cluster FILE")

		renewed := must(pki.NewAuthority("renewed"))
		must(RotateCA(t.Context(), withOwnCA(renewed), opts))
		k := kitOf(opts.Dir, "cp1")
		if !bytes.Equal(k.Files["etcd/ca.crt"], renewed.Cert) || bytes.Contains(k.Files["ca.crt"], old.Files["ca.crt"]) {
			t.Error("not every CA was replaced")
		}
	})
}
