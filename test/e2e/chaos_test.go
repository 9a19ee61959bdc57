//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/test/rig"
)

// chaosOperations is the length of one seed's history.
const chaosOperations = 34

// chaos is one random history on real hosts.
type chaos struct {
	*world
	random *rand.Rand
	writes *writer
	// settings is the line of the cluster file that the history changes.
	settings string
	stage    int
	// saved counts the acknowledged writes that dc1.backup is known to hold. It is zero with no usable backup.
	saved int
}

// TestChaos runs only under `make chaos`. Operations are killed, and hosts lose power, at random steps.
func TestChaos(t *testing.T) {
	if os.Getenv("CHAOS") != "1" {
		t.Skip("make chaos runs it")
	}
	w := newWorld(t, v133, v134Etcd37)
	w.bundle("k8s", v133, "")
	w.bundle("k8s-new", v134Etcd37, "")
	w.brokenKubeletBundle("broken", v133)
	w.bundleShop("")
	w.site(rig.ClusterFile(four...))
	w.boot(four)
	w.all(rig.Up)
	c := &chaos{world: w, random: seeded(t), writes: w.startWriter(planes...)}
	only := regexp.MustCompile(os.Getenv("ONLY"))
	for i, op := range c.history(seedOf(t)) {
		if !only.MatchString(op.name) {
			continue
		}
		start := time.Now()
		op.run(c)
		c.healthy()
		t.Logf("%d. %s: healthy after %s", i+1, op.name, time.Since(start).Round(time.Second))
	}
	c.writes.finish()
	c.writes.verify("cp1")
	c.check("cp1", 4)
	t.Log(c.sh("cp1", etcdStatus))
}

type operation struct {
	name string
	run  func(*chaos)
}

// history has each kind of operation once, and fills the rest with those that take least time.
func (c *chaos) history(seed uint64) []operation {
	quick := []operation{
		{"power cut", (*chaos).powerCut},
		{"partition", (*chaos).partition},
		{"lost etcd data", (*chaos).loseData},
		{"damaged record", (*chaos).damageRecord},
		{"mistyped flag", (*chaos).mistypeFlag},
		{"backup", (*chaos).backUp},
		{"defrag", (*chaos).defragment},
		{"repeated up", (*chaos).repeatUp},
	}
	all := append([]operation{
		{"settings change", (*chaos).changeSettings},
		{"settings that crash", (*chaos).crashingSettings},
		{"remove and add", (*chaos).removeAndAdd},
		{"reset and up", (*chaos).reinstall},
		{"restore", (*chaos).restore},
		{"recover", (*chaos).recover},
		{"cluster load and unload", (*chaos).orderApplication},
		{"cluster apply", (*chaos).orderSettings},
		{"join with no bundle", (*chaos).rejoin},
	}, quick...)
	// These restart every server in turn, and take minutes. Consecutive seeds share them out.
	rotate := operation{"CA rotation stage", (*chaos).rotate}
	all = append(all, [][]operation{
		{rotate, rotate},
		{{"upgrade", (*chaos).upgrade}},
		{{"failing upgrade", (*chaos).failUpgrade}, rotate},
		{{"cluster upgrade", (*chaos).orderUpgrade}},
	}[seed%4]...)
	for len(all) < chaosOperations {
		all = append(all, quick[c.random.IntN(len(quick))])
	}
	c.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

func (c *chaos) pick(hosts []string) string { return hosts[c.random.IntN(len(hosts))] }

func (c *chaos) reboot(host string) {
	c.must(c.lab.Host(host).PowerCut())
	c.must(c.lab.Host(host).Boot(c.Context()))
}

// interrupted runs a command on some hosts. On one it is killed at a random
// step, perhaps by a power cut, and run again.
func (c *chaos) interrupted(command string, hosts ...string) {
	victim := c.pick(hosts)
	step := 1 + c.random.IntN(8)
	delay := time.Duration(c.random.IntN(500)) * time.Millisecond
	cutPower := c.random.IntN(2) == 0
	jobs := map[string]*job{}
	for _, host := range hosts {
		if host != victim {
			jobs[host] = c.start(host, command)
		}
	}
	first, at := c.killAt(victim, command, step, delay)
	<-first.done
	if *at != "" {
		c.Logf("%s was killed at %q; power cut: %t", victim, *at, cutPower)
	}
	if *at != "" && cutPower {
		c.reboot(victim)
	}
	c.until(victim, "flock -n /run/kubeferry.lock true")
	jobs[victim] = c.start(victim, command)
	c.waitAll(jobs)
}

func (c *chaos) powerCut() { c.reboot(c.pick(four)) }

// partition cuts a control plane off from the others, which must go on and say so.
func (c *chaos) partition() {
	i := c.random.IntN(len(planes))
	lonely, other := planes[i], planes[(i+1)%len(planes)]
	const rule = "iptables -%s INPUT -m iprange --src-range 10.77.0.11-10.77.0.14 ! -i lo -j DROP"
	c.sh(lonely, fmt.Sprintf(rule, "I"))
	c.until(other, "nodeinstall etcd status 2>&1 | grep 'etcd on "+lonely+"'")
	c.refuses(lonely, "nodeinstall etcd backup", "no backup was written")
	c.sh(lonely, fmt.Sprintf(rule, "D"))
}

func (c *chaos) loseData() {
	host := c.pick(planes)
	c.sh(host, "systemctl stop etcd; rm -r /var/lib/etcd/member; systemctl start --no-block etcd")
	c.interrupted(repair, host)
}

func (c *chaos) damageRecord() {
	host := c.pick(four)
	c.sh(host, "truncate -s 40 /var/lib/kubeferry/"+c.pick([]string{"state.json", "ledger.json", "node.kit"}))
	c.interrupted(repair, host)
}

func (c *chaos) useSettings(line string) { c.site(rig.ClusterFile(four...) + line) }

func (c *chaos) mistypeFlag() {
	c.useSettings(c.pick([]string{"api", "etcd", "kubelet", "scheduler"}) + ": {extraArgs: {no-such-flag: x}}\n")
	for _, j := range c.startAll(rig.Up, planes...) {
		j.fails("nothing was changed", "no-such-flag")
	}
	c.useSettings(c.settings)
}

func (c *chaos) crashingSettings() {
	c.useSettings(c.pick([]string{
		"api: {extraArgs: {audit-policy-file: /missing}}\n",
		"etcd: {extraArgs: {heartbeat-interval: \"5000\"}}\n",
	}))
	for _, j := range c.startAll(rig.Up, planes...) {
		j.fails("correct cluster.yaml")
	}
	c.useSettings(c.settings)
}

func (c *chaos) changeSettings() {
	c.pickSettings()
	c.interrupted(rig.Up, four...)
}

func (c *chaos) pickSettings() {
	c.settings = c.pick([]string{
		"api: {extraArgs: {event-ttl: 2h}}\n",
		"etcd: {extraArgs: {snapshot-count: \"9000\"}}\n",
		"kubelet: {config: {maxPods: 100}}\n",
	})
	c.useSettings(c.settings)
}

func (c *chaos) repeatUp() { c.interrupted(rig.Up, four...) }

func (c *chaos) defragment() { c.interrupted("nodeinstall etcd defrag", c.pick(planes)) }

func (c *chaos) upgrade() {
	c.interrupted("nodeinstall upgrade k8s-new.tar", four...)
	c.noteUpgrade()
}

func (c *chaos) noteUpgrade() {
	c.desk("mv k8s-new.tar k8s.tar")
	c.saved = 0 // The backup is of another minor version.
}

func (c *chaos) failUpgrade() {
	for _, j := range c.startAll("nodeinstall upgrade broken.tar") {
		j.fails("the upgrade has stopped")
	}
	c.interrupted("nodeinstall upgrade --abort", four...)
}

func (c *chaos) removeAndAdd() {
	i := c.random.IntN(len(four))
	c.interrupted("nodeinstall remove "+four[i]+" --yes", planes[(i+1)%len(planes)])
	c.until(four[i], "not systemctl is-active kubelet")
	c.interrupted(reset, four[i])
	c.interrupted(rig.Up, four[i])
}

func (c *chaos) reinstall() {
	host := c.pick(four)
	c.interrupted(reset, host)
	c.interrupted(rig.Up, host)
}

func (c *chaos) rotate() {
	c.stage++
	c.desk(fmt.Sprintf("nodeinstall certs rotate-ca --site site --stage %d", c.stage))
	c.writes.renew()
	c.interrupted("nodeinstall certs rotate-ca --kit site/kits", four...)
}

func (c *chaos) backUp() {
	host := c.pick(planes)
	c.saved = c.writes.count()
	c.sh(host, "nodeinstall etcd backup -o /root/dc1.backup")
	c.must(c.fetch(host, "/root/dc1.backup", "dc1.backup"))
}

// restore gives up the writes since the backup, once it has seen that none was lost before.
func (c *chaos) restore() {
	if c.saved == 0 {
		c.backUp()
	}
	resume := c.writes.pause()
	c.writes.verify("cp1")
	c.interrupted("nodeinstall etcd restore dc1.backup --yes", planes...)
	c.writes.keepOnly(c.saved)
	resume()
}

// recover pauses the writer first, as a survivor may lack the writes of the last moment.
func (c *chaos) recover() {
	resume := c.writes.pause()
	c.sh("cp1", etcdStatus)
	survivor := c.pick(planes)
	lost := slices.DeleteFunc(slices.Clone(planes), func(host string) bool { return host == survivor })
	c.all("systemctl stop etcd; rm -r /var/lib/etcd/member", lost...)
	c.interrupted("nodeinstall etcd recover --yes --without "+strings.Join(lost, ","), survivor)
	resume()
	c.interrupted(repair, lost...)
}
