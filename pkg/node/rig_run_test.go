package node

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
)

const agentRound = "serve agent"

// start runs some commands side by side, and returns when all have ended.
func (r *rig) start(list ...order) []outcome {
	outcomes := make([]outcome, len(list))
	var running sync.WaitGroup
	for i, o := range list {
		running.Go(func() {
			time.Sleep(o.delay + time.Duration(i+1)*time.Microsecond) // No two start at one instant.
			outcomes[i] = r.execute(o)
		})
	}
	running.Wait()
	for _, o := range outcomes {
		r.learn(o)
	}
	r.guard.checkDeletions()
	return outcomes
}

func (r *rig) execute(o order) outcome {
	args := strings.Fields(placeholders.Replace(o.line))
	r.deliver(o)
	if o.line != agentRound {
		r.logf("%s$ %s", o.machine.Name, o.line)
	}
	var output bytes.Buffer
	c := parseCommandLine(args)
	c.opts.Progress = &output
	judge := r.guard.begin(o.machine, c)
	ctx, process := o.machine.Start(cmp.Or(o.until, r.t.Context()), args, o.crash)
	result, err := c.run(ctx, process.Host())
	ended := outcome{order: o, result: result, err: err, killed: process.End(), output: output.String()}
	r.logEnd(ended)
	judge(ended)
	return ended
}

// deliver brings the files that a command names.
func (r *rig) deliver(o order) {
	if !strings.ContainsFunc(o.line, unicode.IsUpper) {
		return
	}
	o.machine.Edit(func(disk *memfs.Tree) {
		disk.Put(backupPath, r.backup)
		disk.Delete(sitePath)
		_ = disk.MkdirAll(kitsPath, 0o700)
		for name, data := range r.site.files {
			if path.Base(name) == o.machine.Name+".kit" || strings.HasPrefix(o.line, "cluster") {
				disk.Put(path.Join(sitePath, name), string(data))
			}
		}
	})
}

func (r *rig) logEnd(o outcome) {
	verdict := cmp.Or(o.complaint(), "ok")
	switch {
	case o.killed && o.crash.PowerCut:
		verdict = fmt.Sprintf("the power fails at change %d", o.crash.AtChange)
	case o.killed:
		verdict = fmt.Sprintf("killed at change %d", o.crash.AtChange)
	case o.line == agentRound && o.output == "":
		return
	}
	r.logDetails(o.output+o.findings(), "%s: %s: %s", o.machine.Name, o.line, verdict)
}

// learn updates what the operator knows.
func (r *rig) learn(o outcome) {
	name, isRemoval := strings.CutPrefix(o.line, "remove ")
	if isRemoval && !o.ok() {
		r.spared = append(r.spared, name)
	} else if isRemoval {
		r.nodes = slices.DeleteFunc(r.nodes, membership.Named(name))
		r.guard.removals[name] = removalBy{o.machine, r.guard.newest}
	}
	if taken, isBackup := o.result.(*BackupResult); isBackup && o.ok() {
		r.backup = o.machine.Text(taken.Path)
		r.backupBundle = bundleOn(o.machine)
	}
	if o.err != nil && strings.Contains(o.output, "pass the same new --label") {
		r.restores++
	}
	if bundle := bundleOn(o.machine); o.ok() && strings.Contains(o.line, "upgrade") && bundle != "" {
		r.bundle = bundle
	}
}

func (r *rig) run(m *fake.Machine, line string) outcome { return r.start(onEach(line, m)...)[0] }

func (r *rig) runAll(line string, machines ...*fake.Machine) []outcome {
	return r.start(onEach(line, machines...)...)
}

func allOK(outcomes []outcome) bool {
	return !slices.ContainsFunc(outcomes, func(o outcome) bool { return !o.ok() && o.line != agentRound })
}

// must runs a command that has to succeed.
func (r *rig) must(name, line string) outcome {
	r.t.Helper()
	return r.mustAll(line, r.machine(name))[0]
}

func (r *rig) mustAll(line string, machines ...*fake.Machine) []outcome {
	r.t.Helper()
	outcomes := r.runAll(line, machines...)
	for _, o := range outcomes {
		if !o.ok() {
			r.t.Fatalf("%s on %s: %s\n%s%s", line, o.machine.Name, o.complaint(), o.output, o.findings())
		}
	}
	return outcomes
}

// mustFail runs a command that has to complain, with some texts among its complaint and its findings.
func (r *rig) mustFail(name, line string, texts ...string) outcome {
	r.t.Helper()
	o := r.run(r.machine(name), line)
	if o.ok() {
		r.t.Fatalf("%s on %s succeeded", line, name)
	}
	r.wantText(o.complaint()+"\n"+o.findings(), texts...)
	return o
}

func (r *rig) wantText(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("got:\n%s\nwant it to have %q", text, part)
		}
	}
}

func (r *rig) want(holds bool, format string, args ...any) {
	r.t.Helper()
	if !holds {
		r.failf(format, args...)
	}
}

// wantHealthy checks that every node says that it is well and really is, and that no write is lost.
func (r *rig) wantHealthy() {
	r.t.Helper()
	r.settle()
	r.mustAll("status", r.machines()...)
	r.guard.checkEnd()
}
