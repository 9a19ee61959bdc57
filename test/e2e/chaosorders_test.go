//go:build e2e

package e2e

import (
	"strings"
	"sync"
)

// ordered runs a `cluster` command on a control plane. Once it has printed a random number of the nodes' lines,
// a host loses power or its job is killed. Nobody starts anything again: the order must finish by itself.
func (c *chaos) ordered(command string) {
	origin := c.pick(planes)
	victim := c.pick([]string{origin, c.pick(four)})
	lines := 1 + c.random.IntN(12)
	cutPower := c.random.IntN(2) == 0
	reached := make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	first := c.startWith(origin, "nodeinstall cluster "+command, func(_ *job, out string) {
		if _, attached, _ := strings.Cut(out, "w1: "); strings.Count(attached, "\n") >= lines {
			reach()
		}
	})
	select {
	case <-first.done:
		first.wait()
		return
	case <-reached:
	}
	c.Logf("cluster %s on %s: %s is hit after %d lines; power cut: %t", command, origin, victim, lines, cutPower)
	if cutPower {
		c.reboot(victim)
	} else {
		c.sh(victim, "systemctl kill --signal KILL kubeferry-orders || true")
	}
	<-first.done
	c.until(origin, "nodeinstall etcd status")
	c.sh(origin, "nodeinstall cluster wait")
	c.until(origin, "nodeinstall cluster status")
}

func (c *chaos) orderApplication() {
	c.ordered("load apps.tar")
	c.all("crictl images | grep lab/shop")
	c.ordered("unload apps")
	c.sh("cp1", "not kubectl get deployment shop")
}

func (c *chaos) orderSettings() {
	c.pickSettings()
	c.ordered("apply site/kits")
	c.all("cmp /var/lib/kubeferry/node.kit site/kits/$(hostname).kit")
}

func (c *chaos) orderUpgrade() {
	c.ordered("upgrade k8s-new.tar")
	c.noteUpgrade()
}

func (c *chaos) rejoin() {
	host := c.pick(four)
	c.interrupted(reset, host)
	c.interrupted(join(host), host)
}
