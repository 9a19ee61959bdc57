package fake

import (
	"fmt"
	"io/fs"
	"net/netip"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
)

func (m *Machine) bootKernel() {
	m.disk.Put("/run/systemd/system/.keep", "")
	m.disk.Put("/sys/fs/cgroup/cgroup.controllers", "cpu memory pids")
	m.disk.Put("/proc/filesystems", "ext4\n")
	m.disk.Put(host.SysctlPath("kernel.osrelease"), "6.12.0")
	m.disk.Put(host.SysctlPath("net.ipv4.ip_forward"), "0")
	for _, key := range []string{
		"vm.overcommit_memory", "vm.panic_on_oom", "kernel.panic", "kernel.panic_on_oops",
		"kernel.keys.root_maxkeys", "kernel.keys.root_maxbytes",
	} {
		m.disk.Put(host.SysctlPath(key), "0")
	}
	for _, file := range m.disk.Files("/etc/modules-load.d") {
		for module := range strings.FieldsSeq(m.disk.Text(file)) {
			m.loadModule(module)
		}
	}
	for _, file := range m.disk.Files("/etc/sysctl.d") {
		for line := range strings.Lines(m.disk.Text(file)) {
			key, value, _ := strings.Cut(line, "=")
			_ = m.setSysctl(strings.TrimSpace(key), strings.TrimSpace(value)) // A boot passes over unknown keys.
		}
	}
	address := netip.MustParseAddr(m.Address)
	m.routes = []host.Route{{Network: netip.PrefixFrom(address, 24).Masked(), Source: address, Link: Link}}
}

func (m *Machine) loadModule(name string) {
	m.disk.Put("/sys/module/"+name+"/refcnt", "0")
	switch name {
	case "overlay":
		m.disk.Put("/proc/filesystems", "ext4\noverlay\n")
	case "br_netfilter":
		m.disk.Put(host.SysctlPath("net.bridge.bridge-nf-call-iptables"), "1")
	}
}

func (m *Machine) setSysctl(key, value string) error {
	if !m.disk.Exists(host.SysctlPath(key)) {
		return fmt.Errorf("set %s: %w", key, fs.ErrNotExist)
	}
	m.disk.Put(host.SysctlPath(key), value)
	return nil
}

// kernel is a process's host.Kernel: a roomy machine with one fast disk.
type kernel struct{ *Process }

func (kernel) Root() bool                    { return true }
func (k kernel) Hostname() string            { return k.Machine.Name }
func (kernel) CPUs() int                     { return 4 }
func (kernel) Memory() int64                 { return 8 << 30 }
func (kernel) Confined() bool                { return false }
func (kernel) SyncTime(string) time.Duration { return time.Millisecond }

func (kernel) Immutable(string) string { return "" }

func (kernel) FilesystemOf(string) host.Filesystem {
	return host.Filesystem{Device: 1, Size: 100 << 30, Free: 80 << 30}
}

func (k kernel) SetSysctl(key, value string) error {
	return k.now(k.changing(func() error { return k.Machine.setSysctl(key, value) }))
}

// Unmount has nothing to do, as pods have no volumes.
func (k kernel) Unmount([]string) error { return k.now(func() error { return nil }) }
