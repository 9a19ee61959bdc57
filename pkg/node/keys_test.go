package node

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/site"
)

const takeKeys = "certs rotate-keys --kit KITS"

// rotateKeys is `certs rotate-keys --site`. Folders that it makes with different words have different keys.
func (s *siteFolder) rotateKeys(word string) *siteFolder {
	return s.derive("keys"+word, s.clusterFile, func(opts site.Options) (*site.Result, error) {
		return site.RotateKeys(context.Background(), opts)
	})
}

// wantKeysAgree fails if an API server rejects another's tokens, or could meet a secret that it cannot read.
func (r *rig) wantKeysAgree() {
	all := r.world.ServingKeys()
	for _, reader := range all {
		for _, writer := range all {
			public := string(must(pki.TokenPublic([]byte(writer.TokenKey))))
			r.want(strings.Contains(reader.TokenPublic, public), "an API server rejects another's tokens")
			r.want(slices.Contains(reader.Names(), writer.Names()[0]), "an API server cannot read another's secrets")
		}
		for secret, used := range r.world.SecretKeys() {
			for _, key := range used {
				r.want(slices.Contains(reader.Names(), key), "an API server cannot read %s", secret)
			}
		}
	}
}

// watchingKeys looks at the keys all the while that a function runs.
func (r *rig) watchingKeys(do func()) {
	ctx, stop := context.WithCancel(r.t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for ; ctx.Err() == nil && !r.t.Failed(); time.Sleep(2 * time.Second) {
			r.wantKeysAgree()
		}
	}()
	defer func() {
		stop()
		<-ended
	}()
	do()
}

// spreadTokens lets the agents restart their kubelets, and then the time pass that they allow the pods.
func (r *rig) spreadTokens() {
	r.settle()
	time.Sleep(2 * time.Minute)
	r.settle()
}

func (r *rig) wholeKeyRotation() {
	for stage := 1; stage <= 3; stage++ {
		r.site = r.site.rotateKeys("")
		r.mustAll(takeKeys, r.machines(cluster.ControlPlane)...)
		if stage == 2 {
			r.spreadTokens()
		}
	}
}

// wantOnlyNewKeys compares with a key from before the rotation.
func (r *rig) wantOnlyNewKeys(old fake.APIKeys, secrets int) {
	r.t.Helper()
	all := r.world.ServingKeys()
	r.want(len(all) == len(r.machines(cluster.ControlPlane)), "%d API servers are ready", len(all))
	for _, keys := range all {
		r.want(!strings.Contains(keys.TokenPublic, old.TokenPublic), "the old token key is accepted")
	}
	r.want(len(r.world.SecretKeys()) == secrets, "the secrets are %v", r.world.SecretKeys())
	for secret, used := range r.world.SecretKeys() {
		r.want(!slices.Contains(used, old.Names()[0]), "%s is encrypted with the old key", secret)
	}
	r.wantKeysAgree()
}

func TestAKeyRotationKeepsTheClusterServingAndSkipsNoStage(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		old := r.world.ServingKeys()[0]
		must(0, r.world.CreateSecret("a"))
		must(0, r.world.CreateSecret("b"))
		stages := func() {
			fork := r.site.rotateKeys("another copy")
			first := r.site.rotateKeys("")
			r.site = first
			r.mustAll(takeKeys, r.named("cp1", "cp2")...)
			r.site = fork
			r.mustFail("cp1", takeKeys, "lacks this node's key")
			r.mustFail("cp3", takeKeys, "another copy of the site folder")
			r.site = first.rotateKeys("")
			r.mustFail("cp1", takeKeys, "cp3 did not finish the previous stage")
			r.mustFail("cp3", takeKeys, "more than one stage", "SITE/rotation/keys-1/stage-1")
			r.must("cp3", "certs rotate-keys --kit SITE/rotation/keys-1/stage-1")
			r.must("cp1", takeKeys)
			must(0, r.world.CreateSecret("c"))
			r.mustAll(takeKeys, r.named("cp2", "cp3")...)
			r.site = r.site.rotateKeys("")
			r.mustFail("cp1", takeKeys, "may still use old ones", "w1")
			r.spreadTokens()
			r.mustAll(takeKeys, r.machines(cluster.ControlPlane)...)
		}
		r.guard.protect(false, func() { r.watchingKeys(stages) })
		r.wantOnlyNewKeys(old, 3)
		r.want(r.changesOnCP1(takeKeys) == "[]", "a repeat changed something")
		r.wantHealthy()
	})
}

func TestCAsAreReplacedInTheMiddleOfAKeyRotation(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		old := r.world.ServingKeys()[0]
		must(0, r.world.CreateSecret("a"))
		r.watchingKeys(func() {
			for stage := 1; stage <= 3; stage++ {
				r.site = r.site.rotateKeys("")
				r.mustAll(takeKeys, r.machines(cluster.ControlPlane)...)
				r.site = r.site.rotate()
				r.mustAll("certs rotate-ca --kit KITS", r.named("cp1", "cp2", "cp3", "w1")...)
				r.spreadTokens()
			}
		})
		r.wantOnlyNewKeys(old, 1)
		r.wantHealthy()
	})
}

func TestClusterApplyRotatesKeys(t *testing.T) {
	scenario(t, dedicated, func(r *rig) {
		old := r.world.ServingKeys()[0]
		must(0, r.world.CreateSecret("a"))
		for range 3 {
			r.site = r.site.rotateKeys("")
			r.watchingKeys(func() { r.mustOrder("cp1", "cluster apply KITS") })
		}
		r.wantOnlyNewKeys(old, 1)
		r.wantHealthy()
	})
}

func TestAnInterruptedKeyRotationGoesOnOrBack(t *testing.T) {
	scenario(t, single, func(r *rig) {
		old := r.world.ServingKeys()[0]
		cp1 := r.machine("cp1")
		must(0, r.world.CreateSecret("a"))
		for range 3 {
			r.site = r.site.rotateKeys("")
			r.spreadTokens()
			for change, killed := 3, true; killed; change += 5 {
				killed = r.start(order{machine: cp1, line: takeKeys, crash: fake.Crash{AtChange: change}})[0].killed
				_ = r.world.CreateSecret("b") // The API may be away.
				r.must("cp1", "repair")
				r.wantKeysAgree()
			}
		}
		r.wantOnlyNewKeys(old, 2)
		r.wantHealthy()
	})
}

func TestAnOlderBackupRestoresAndBringsNoOldKeyBack(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		old := r.world.ServingKeys()[0]
		must(0, r.world.CreateSecret("a"))
		r.takeBackup(r.machine("cp1"))
		r.wholeKeyRotation()
		r.reimage(r.machine("cp1"))
		r.guard.locked(func() { clear(r.guard.writes) })
		r.watchingKeys(func() {
			r.mustAll("etcd restore BACKUP", r.named("cp2", "cp3")...)
			r.mustFail("cp1", "etcd restore BACKUP --bundle base", "keys have been replaced", "current kit")
			r.must("cp1", "etcd restore BACKUP --bundle base --kit KITS")
		})
		r.wantOnlyNewKeys(old, 1)
	})
}

func TestAClusterOfOneThatTookItsBackupsKitCatchesUp(t *testing.T) {
	scenario(t, single, func(r *rig) {
		old := r.world.ServingKeys()[0]
		must(0, r.world.CreateSecret("a"))
		r.takeBackup(r.machine("cp1"))
		r.wholeKeyRotation()
		r.reimage(r.machine("cp1"))
		r.wantText(r.must("cp1", "etcd restore BACKUP --bundle base").output, "takes the backup's kit")
		r.must("cp1", "etcd restore BACKUP --bundle base --kit KITS")
		r.wantOnlyNewKeys(old, 1)
		r.wantHealthy()
	})
}

func TestAFailedKitGoesBackToKeysThatReadEverySecret(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.site = r.site.rotateKeys("")
		r.mustAll(takeKeys, r.machines(cluster.ControlPlane)...)
		r.site = r.site.rotateKeys("")
		r.set(setting{"scheduler", "v", fake.FatalValue})
		r.watchingKeys(func() { r.mustFail("cp1", upWithKits, "back on its previous settings") })
		r.set(setting{})
		r.watchingKeys(func() { r.mustAll(takeKeys, r.machines(cluster.ControlPlane)...) })
		r.wantHealthy()
	})
}

func TestAControlPlaneJoinsOnlyWithKeysThatFit(t *testing.T) {
	scenario(t, dedicated, func(r *rig) {
		added := r.addNodes(nodeAt("cp3", 3, cluster.ControlPlane))[0]
		before := r.site
		r.site = r.site.rotateKeys("").rotateKeys("")
		r.watchingKeys(func() { r.mustFail("cp3", upWithKits, "the kit has the keys", "cp1 has") })
		r.reimage(added)
		r.site = before
		r.must("cp3", upWithKits)
		r.wholeKeyRotation()
		r.reimage(added)
		r.site = before
		r.watchingKeys(func() { r.mustFail("cp3", upWithKits, "keys have been replaced") })
	})
}

func TestALostKitIsNotReplacedByOneWithFewerKeys(t *testing.T) {
	scenario(t, single, func(r *rig) {
		before := r.site
		r.wholeKeyRotation()
		current := r.site
		r.damage(r.machine("cp1"), "no kit", func(disk *memfs.Tree) {
			disk.Delete(config.Home + "/node.kit")
			disk.Delete(config.Home + "/spare/node.kit")
		})
		r.site = before
		r.mustFail("cp1", "repair --kit KITS", "lacks this node's key")
		r.site = current
		r.must("cp1", "repair --kit KITS")
		r.wantHealthy()
	})
}

func TestAControlPlaneThatIsReinstalledBeforeTheLastStageHoldsNoOneUp(t *testing.T) {
	scenario(t, dedicated, func(r *rig) {
		for range 2 {
			r.site = r.site.rotateKeys("")
			r.mustAll(takeKeys, r.machines(cluster.ControlPlane)...)
		}
		r.spreadTokens()
		r.site = r.site.rotateKeys("")
		r.reimage(r.machine("cp2"))
		r.mustFail("cp2", upWithKits, "rotate-keys --kit KITS` on cp1")
		r.must("cp1", takeKeys)
		r.must("cp2", upWithKits)
		r.wantKeysAgree()
	})
}
