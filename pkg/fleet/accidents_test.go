package fleet

import (
	"fmt"
	"syscall"
	"testing"
	"time"
)

// begin starts an upgrade, and returns when the desk is following both nodes.
func (w *world) begin() *desk {
	d := w.deliver(Upgrade)
	w.awaitShown("cp1: first step")
	w.awaitShown("w1: first step")
	return d
}

// abandon leaves a command running on w1 alone, as a desk does that loses its network.
func (w *world) abandon(start func() *desk) {
	limits.reconnect = 0
	w.opts.Nodes = []string{"w1"}
	d := start()
	w.awaitShown("w1: first step")
	w.w1.set(down)
	d.ends("may still be running there")
	w.w1.clear(down)
	w.opts.Nodes = nil
	limits.reconnect = time.Minute
}

func (w *world) upgrade() *desk { return w.deliver(Upgrade) }
func (w *world) up() *desk      { return w.deliver(Up) }

func TestALostConnectionInterruptsNoNode(t *testing.T) {
	w := newWorld(t)
	w.cp1.set(inTask)
	w.w1.set(inTask)
	d := w.begin()

	w.w1.set(down)
	w.w1.await("refused")
	w.w1.clear(inTask)
	w.w1.await("ended upgrade")
	await(t, "w1 to clear up by itself", func() bool { return len(w.w1.copied()) == 0 })
	w.w1.clear(down)
	w.awaitShown("w1: done")
	w.cp1.clear(inTask)

	outcomes := d.ends("", "")
	if outcomes[1].Summary != "upgrade done" {
		t.Errorf("got %+v", outcomes[1])
	}
	if w.shown.count("w1: first step") != 1 || w.shown.count("w1: second step") != 1 {
		t.Error("a line of w1's log was lost or repeated")
	}
	w.cp1.saw("USR1", 0)
	w.isClean()
}

func TestAFailureLetsTheOthersFinishTheirTask(t *testing.T) {
	w := newWorld(t)
	w.cp1.set(inTask, waiting)
	w.w1.set(inTask, failing)
	d := w.begin()

	w.w1.clear(inTask)
	w.cp1.await("USR1")
	w.cp1.clear(inTask)

	outcomes := d.ends("stopped, as w1 failed\nnodeinstall: stopped on request", "the disk")
	if outcomes[1].Error != "nodeinstall: the disk is too small (exit status 255)" {
		t.Errorf("got %q", outcomes[1].Error)
	}
	w.cp1.saw("task done", 1)
	w.cp1.saw("TERM", 0)
	w.isClean()
}

func TestAStopReachesANodeThatWasOutOfReach(t *testing.T) {
	w := newWorld(t)
	w.cp1.set(waiting)
	w.w1.set(inTask, failing)
	d := w.begin()
	w.cp1.set(down)
	w.cp1.await("refused")
	w.w1.clear(inTask)
	w.awaitShown("cp1: asking it to stop")
	w.cp1.clear(down)
	d.ends("stopped, as w1 failed", "the disk")
}

func TestInterruptingAnUpgradeCancelsNoTask(t *testing.T) {
	w := newWorld(t)
	w.cp1.set(inTask)
	w.w1.set(waiting)
	d := w.begin()

	d.interrupt()
	w.cp1.await("USR1")
	w.cp1.clear(inTask)

	d.ends("stopped, as fleet was interrupted", "stopped, as fleet was interrupted")
	w.cp1.saw("task done", 1)
	w.isClean()
}

func TestInterruptingUpInterruptsTheNodes(t *testing.T) {
	w := newWorld(t)
	w.cp1.set(inTask)
	w.w1.set(inTask)
	d := w.up()
	w.cp1.await("began up")
	w.w1.await("began up")

	d.interrupt()

	d.ends("nodeinstall: interrupted", "nodeinstall: interrupted")
	w.cp1.saw("TERM", 1)
	w.isClean()
}

func TestAFailedCopyStartsNoUpgradeAndLeavesNoKit(t *testing.T) {
	w := newWorld(t)
	w.opts.Kits = true
	w.w1.set(cutCopy)
	w.upgrade().ends("not started, as w1 failed", "could not send node.kit")
	w.cp1.saw("began", 0)
	w.isClean()
}

// copying starts an upgrade, and returns when cp1 has its kit and w1 is still being copied to.
func (w *world) copying() *desk {
	w.opts.Kits = true
	w.w1.set(holdCopy)
	d := w.upgrade()
	w.awaitShown("cp1: waiting for the other nodes")
	w.awaitShown("w1: sending bundle.tar")
	if len(w.cp1.kits()) != 1 {
		w.Fatal("cp1 has no kit")
	}
	return d
}

func TestAnInterruptedCopyLeavesNoKit(t *testing.T) {
	w := newWorld(t)
	d := w.copying()
	d.interrupt()
	d.ends("not started, as fleet was interrupted", "not started, as fleet was interrupted")
	w.isClean()
}

func TestANodeDropsTheClaimOfASilentDesk(t *testing.T) {
	w := newWorld(t)
	limits.heartbeat = 50 * time.Millisecond
	limits.silence = 3 * time.Second
	d := w.copying()
	sessions := w.cp1.count("session ended")

	w.cp1.set(mute)
	await(t, "cp1 to hang up", func() bool { return w.cp1.count("session ended") > sessions })
	w.w1.clear(holdCopy)

	d.ends("lost before the command started", "not started, as cp1 failed")
	w.isClean()
}

func TestASecondFleetLeavesACopyAlone(t *testing.T) {
	w := newWorld(t)
	first := w.copying()
	const refusal = "another `nodeinstall fleet` is copying"
	w.up().ends(refusal, refusal)
	w.w1.clear(holdCopy)
	first.ends("", "")
	if w.cp1.read("seen.kit") == "" {
		t.Error("cp1 lost its kit")
	}
}

func TestARerunAttachesToTheRunningCommand(t *testing.T) {
	w := newWorld(t)
	w.opts.Kits = true
	w.w1.set(waiting)
	w.abandon(w.upgrade)

	d := w.upgrade()
	w.cp1.await("ended upgrade")
	w.w1.clear(waiting)

	outcomes := d.ends("", "")
	if outcomes[1].Sent != 0 || outcomes[1].Summary != "upgrade done" {
		t.Errorf("got %+v", outcomes[1])
	}
	w.w1.saw("began", 1)
	w.isClean()
}

func TestARerunThatCannotStartLeavesTheRunningCommandAlone(t *testing.T) {
	w := newWorld(t)
	w.w1.set(waiting)
	w.abandon(w.upgrade)

	w.cp1.set(down)
	w.upgrade().ends("Connection refused", "is still running here")
	w.cp1.clear(down)
	w.bundle = writeBundle(t, "second")
	w.upgrade().ends("not started, as w1 failed", "still running another `nodeinstall fleet upgrade`")

	w.w1.clear(waiting)
	w.w1.await("ended upgrade")
}

func TestNewClusterIsNotLostByAttaching(t *testing.T) {
	w := newWorld(t)
	w.w1.set(waiting)
	w.abandon(w.up)
	w.opts.NewCluster = true
	w.up().ends("", "still running another `nodeinstall fleet up`")
}

func TestARerunWaitsForACommandThatIsStopping(t *testing.T) {
	w := newWorld(t)
	w.opts.Nodes = []string{"w1"}
	w.w1.set(inTask)
	first := w.upgrade()
	w.w1.await("began")
	first.interrupt()
	w.w1.await("USR1")

	second := w.upgrade()
	w.awaitShown("waiting for the earlier `nodeinstall upgrade` to stop")
	w.w1.clear(inTask)

	first.ends("stopped on request")
	second.ends("")
	w.w1.saw("began", 2)
}

func TestAbortStopsARunningUpgradeFirst(t *testing.T) {
	w := newWorld(t)
	w.cp1.install()
	w.w1.install()
	w.w1.set(inTask)
	w.abandon(w.upgrade)

	d := w.start(AbortUpgrade)
	w.w1.await("USR1")
	w.cp1.saw("began", 0)
	w.w1.clear(inTask)

	d.ends("", "")
	w.w1.ran(paths.installed, "upgrade --abort")
	w.isClean()
}

func TestAbortKeepsGoingPastADeadNode(t *testing.T) {
	w := newWorld(t)
	w.cp1.install()
	w.w1.set(down)
	w.start(AbortUpgrade).ends("", "Connection refused")
}

func TestResetInterruptsARunningCommand(t *testing.T) {
	w := newWorld(t)
	w.w1.set(waiting)
	w.abandon(w.up)
	w.start(Reset).ends("", "")
	w.w1.saw("TERM", 1)
	w.isClean()
}

func TestARestartedNodeIsAFailure(t *testing.T) {
	w := newWorld(t)
	w.cp1.set(waiting)
	w.w1.set(inTask)
	d := w.begin()

	w.w1.set(down)
	w.w1.await("refused")
	var installer, runner int
	must(fmt.Sscan(w.w1.read("pids"), &installer, &runner))
	must(0, syscall.Kill(runner, syscall.SIGKILL))
	must(0, syscall.Kill(installer, syscall.SIGKILL))
	w.w1.clear(paths.jobs, down)

	d.ends("stopped, as w1 failed", "the command left no result")
	w.isClean()
}
