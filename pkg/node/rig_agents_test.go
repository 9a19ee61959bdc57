package node

import (
	"context"
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/service"
)

const (
	ordersJob = "serve orders"
	// agentPause is longer than a real agent's, as rounds are most of what an order costs here.
	agentPause = 6 * time.Second
	// orderLimit is how long the operator watches a `cluster` command.
	orderLimit = 12 * time.Minute
)

func bundleService(h host.Host) fake.BundleService {
	return service.New(h, io.Discard, func(ctx context.Context) ([]byte, error) {
		status, err := inspect(ctx, h)
		if err != nil {
			return nil, err
		}
		return json.Marshal(status)
	})
}

// jobCrash is the death that awaits one of a machine's jobs.
type jobCrash struct {
	machine *fake.Machine
	// skip counts the jobs that run before it.
	skip int
	fake.Crash
}

// withAgents runs a function while the agents make their rounds, and systemd runs the jobs that they start.
// A job that is still running at the end is interrupted.
func (r *rig) withAgents(crash jobCrash, do func()) {
	ctx, stop := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	for i, m := range r.world.Machines() {
		running.Go(func() {
			time.Sleep(time.Duration(i+1) * 211 * time.Millisecond)
			for ; ctx.Err() == nil; time.Sleep(agentPause) {
				if m.Runs(config.Agent) {
					r.execute(order{machine: m, line: agentRound})
				}
			}
		})
		running.Go(func() {
			time.Sleep(time.Duration(i+1) * 173 * time.Millisecond)
			r.runJobs(ctx, m, crash)
		})
	}
	do()
	stop()
	running.Wait()
}

func (r *rig) runJobs(ctx context.Context, m *fake.Machine, crash jobCrash) {
	for jobs := 0; ctx.Err() == nil; time.Sleep(time.Second) {
		if !m.Runs(config.Orders) {
			continue
		}
		job := order{machine: m, line: ordersJob, until: ctx}
		if m == crash.machine && jobs == crash.skip {
			job.crash = crash.Crash
		}
		jobs++
		ended := r.execute(job)
		m.EndUnit(config.Orders)
		if ended.killed && job.crash.PowerCut {
			time.Sleep(40 * time.Second)
			r.logf("%s boots", m.Name)
			m.Boot()
		}
	}
}

// watch runs a `cluster` command, and stops watching it after orderLimit. The agents must be running.
func (r *rig) watch(m *fake.Machine, line string) outcome {
	ctx, cancel := context.WithTimeout(r.t.Context(), orderLimit)
	defer cancel()
	return r.start(order{machine: m, line: line, until: ctx})[0]
}

// ordered runs a `cluster` command with the agents.
func (r *rig) ordered(name, line string) (o outcome) {
	r.withAgents(jobCrash{}, func() { o = r.watch(r.machine(name), line) })
	return o
}

func (r *rig) mustOrder(name, line string) *ClusterResult {
	r.t.Helper()
	o := r.ordered(name, line)
	if !o.ok() {
		r.t.Fatalf("%s on %s: %s\n%s", line, name, o.complaint(), o.output)
	}
	return o.result.(*ClusterResult)
}

// letAgentsWork gives nodes the time to catch up.
func (r *rig) letAgentsWork() { r.withAgents(jobCrash{}, func() { time.Sleep(time.Minute) }) }
