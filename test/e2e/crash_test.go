//go:build e2e

package e2e

import (
	"cmp"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/test/rig"
)

var stepLine = regexp.MustCompile(`(?m)^\[[a-z ]+\] .*$`)

// sweep is true when every case is wanted, not a sample.
func sweep() bool { return os.Getenv("SWEEP") == "1" }

func seedOf(t *testing.T) uint64 {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return seed
}

func seeded(t *testing.T) *rand.Rand {
	t.Log("SEED", seedOf(t))
	return rand.New(rand.NewPCG(seedOf(t), 0))
}

// killAt kills commands some time after they announce their nth step. It also
// returns that step, which stays empty if they finish first.
func (w *world) killAt(host, commands string, n int, delay time.Duration) (*job, *string) {
	var at string
	return w.startWith(host, commands, func(j *job, out string) {
		if steps := stepLine.FindAllString(out, -1); len(steps) >= n && at == "" {
			at = steps[n-1]
			time.AfterFunc(delay, j.kill)
		}
	}), &at
}

func TestKilledAtEveryStepOnOneNode(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	const most = 32 // more than a first install has
	boundaries := seeded(t).Perm(most - 6)[:1]
	if sweep() {
		boundaries = nil
		for n := range most {
			boundaries = append(boundaries, n)
		}
	}
	for _, n := range boundaries {
		w.boot([]string{"solo"})
		j, at := w.killAt("solo", upAlone, n+1, 0)
		if <-j.done; *at == "" {
			j.wait()
			t.Logf("an install has %d steps", n)
			break
		}
		t.Logf("killed at step %d: %s", n+1, *at)
		w.until("solo", "not pgrep -f '^./nodeinstall up'")
		w.sh("solo", upAlone)
		w.check("solo", 1)
		w.sh("solo", "nodeinstall status")
	}
}

// TestKilledAgainAndAgain kills one install at each step that it gets to, in turn.
func TestKilledAgainAndAgain(t *testing.T) {
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	w.boot([]string{"solo"})
	killed := map[string]bool{}
	for finished := false; !finished; {
		hit := false
		j := w.startWith("solo", upAlone, func(j *job, out string) {
			for _, step := range stepLine.FindAllString(out, -1) {
				if !killed[step] && !hit {
					killed[step], hit = true, true
					j.kill()
				}
			}
		})
		if <-j.done; !hit {
			j.wait()
		}
		finished = !hit
		w.until("solo", "not pgrep -f '^./nodeinstall up'")
	}
	if len(killed) < 15 {
		t.Errorf("it was killed at only %d steps", len(killed))
	}
	t.Logf("killed at %d steps", len(killed))
	w.check("solo", 1)
	w.sh("solo", "nodeinstall status")
}

func TestKilledAtRandomOnFiveNodes(t *testing.T) {
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	w.site(rig.ClusterFile(rig.Five()...))
	random := seeded(t)
	for round := 0; round == 0 || sweep() && round < 5; round++ {
		w.boot(rig.Five())
		reruns := make(chan *job, 5)
		for _, h := range w.lab.Hosts() {
			// The moment is a random delay after a random step.
			n, delay, cutPower := 1+random.IntN(26), random.IntN(400), random.IntN(2) == 0
			if h.Name[0] == 'w' {
				n = 1 + n*2/3
			}
			t.Logf("%s: %d ms after step %d, power cut: %t", h.Name, delay, n, cutPower)
			first, _ := w.killAt(h.Name, rig.Up, n, time.Duration(delay)*time.Millisecond)
			go func() {
				<-first.done
				if cutPower {
					if err := cmp.Or(h.PowerCut(), h.Boot(w.Context())); err != nil {
						t.Error(err)
					}
				}
				reruns <- w.start(h.Name, "while pgrep -f '^./nodeinstall up' >/dev/null; do :; done; "+rig.Up)
			}()
		}
		jobs := map[string]*job{}
		for range 5 {
			j := <-reruns
			jobs[j.host] = j
		}
		w.waitAll(jobs)
		w.check("cp1", 5)
		w.all("nodeinstall status")
	}
}
