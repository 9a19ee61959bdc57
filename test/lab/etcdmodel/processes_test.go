//go:build e2e

package etcdmodel

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/parts"
)

// processes is machines as real etcd processes on loopback addresses.
type processes struct {
	t              *testing.T
	programs, root string
	started        map[string]process
}

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

func newProcesses(t *testing.T) *processes {
	p := &processes{t: t, root: t.TempDir(), started: map[string]process{}}
	builds, err := cache.Open(t.Output())
	p.check(err)
	p.programs, err = parts.Etcd(t.Context(), builds, parts.Native, parts.EtcdVersion)
	p.check(err)
	t.Cleanup(func() {
		for _, address := range addresses {
			p.kill(address)
			if log, _ := os.ReadFile(filepath.Join(p.dir(address), "log")); t.Failed() {
				t.Logf("the log of %s ends:\n%s", address, ui.Tail(string(log), 10))
			}
		}
	})
	return p
}

func (p *processes) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *processes) start(address string, args, environment []string) {
	log, err := os.Create(filepath.Join(p.dir(address), "log"))
	p.check(err)
	defer log.Close()
	cmd := exec.Command(filepath.Join(p.programs, "server"), args...)
	cmd.Env = environment
	cmd.Stderr = log
	p.check(cmd.Start())
	started := process{cmd, make(chan struct{})}
	p.started[address] = started
	go func() {
		_ = cmd.Wait() // A scenario asks only whether it still runs.
		close(started.exited)
	}()
}

func (p *processes) kill(address string) {
	if started, was := p.started[address]; was {
		_ = started.cmd.Process.Kill() // It may have exited.
		<-started.exited
	}
}

func (p *processes) runs(address string) bool {
	select {
	case <-p.started[address].exited:
		return false
	default:
		return true
	}
}

func (p *processes) etcdutl(_ string, args ...string) error {
	_, err := host.Local().Run(p.t.Context(), append([]string{filepath.Join(p.programs, "etcdutl")}, args...)...)
	return err
}

func (p *processes) dir(address string) string { return filepath.Join(p.root, address) }

func (p *processes) write(address, file string, data []byte) {
	p.check(os.MkdirAll(p.dir(address), 0o700))
	p.check(os.WriteFile(filepath.Join(p.dir(address), file), data, 0o600))
}

func (p *processes) remove(address, file string) {
	p.check(os.RemoveAll(filepath.Join(p.dir(address), file)))
}

func (p *processes) rename(address, from, to string) {
	p.check(os.Rename(filepath.Join(p.dir(address), from), filepath.Join(p.dir(address), to)))
}

func (*processes) peers() host.Peers { return host.Local().Peers }
