//go:build e2e

package etcdmodel

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/test/lab/internal/parts"
)

const unit = "etcd.service"

// model is machines in the fake.
type model struct {
	t        *testing.T
	machines map[string]*fake.Machine
	client   host.Host
}

func newModel(t *testing.T) *model {
	world := fake.NewWorld()
	m := &model{t: t, machines: map[string]*fake.Machine{}}
	for _, address := range addresses {
		m.machines[address] = world.Add(name(address), address)
		for _, program := range []string{"etcd", "etcdutl"} {
			m.write(address, program, fake.Program{Name: program, Version: parts.EtcdVersion}.Bytes())
		}
	}
	m.client = m.on(world.Add("client", "127.0.9.100"))
	return m
}

func (m *model) on(machine *fake.Machine) host.Host {
	_, process := machine.Start(m.t.Context(), nil, fake.Crash{})
	return process.Host()
}

func (m *model) start(address string, args, environment []string) {
	dir := m.dir(address)
	m.write(address, "environment", []byte(strings.Join(environment, "\n")))
	m.machines[address].Edit(func(disk *memfs.Tree) {
		disk.Put("/etc/systemd/system/"+unit,
			fmt.Sprintf("EnvironmentFile=%s/environment\nExecStart=%[1]s/etcd %s\n", dir, strings.Join(args, " ")))
	})
	if err := m.on(m.machines[address]).Units.Restart(m.t.Context(), unit); err != nil {
		m.t.Fatal(err)
	}
}

func (m *model) kill(address string) { m.machines[address].Reboot() }

func (m *model) runs(address string) bool {
	state, _ := m.on(m.machines[address]).Units.State(m.t.Context(), unit)
	return state.Running()
}

func (m *model) etcdutl(address string, args ...string) error {
	_, err := m.on(m.machines[address]).Run(m.t.Context(), append([]string{m.dir(address) + "/etcdutl"}, args...)...)
	return err
}

func (*model) dir(string) string { return "/srv" }

func (m *model) write(address, file string, data []byte) {
	m.machines[address].Edit(func(disk *memfs.Tree) { disk.Put(path.Join(m.dir(address), file), string(data)) })
}

func (m *model) remove(address, file string) {
	m.machines[address].Edit(func(disk *memfs.Tree) { disk.Delete(path.Join(m.dir(address), file)) })
}

func (m *model) rename(address, from, to string) {
	m.machines[address].Edit(func(disk *memfs.Tree) {
		if err := disk.Rename(path.Join(m.dir(address), from), path.Join(m.dir(address), to)); err != nil {
			m.t.Error(err)
		}
	})
}

func (m *model) peers() host.Peers { return m.client.Peers }
