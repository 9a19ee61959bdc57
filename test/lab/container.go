package lab

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

const (
	mediaPath = "/media/usb"
	hostPath  = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

//go:embed init.sh
var initScript string

// container is a host that runc runs on this machine's kernel.
type container struct{ *Host }

// spec describes a container that may do anything to itself, and is kept from
// changing the kernel that it shares with this machine.
func (h container) spec() *specs.Spec {
	caps := capabilities()
	return &specs.Spec{
		Version:  specs.Version,
		Hostname: h.Name,
		Root:     &specs.Root{Path: "root"},
		Mounts:   h.mounts(),
		Process: &specs.Process{
			Args:         []string{"/bin/sh", "-c", initScript},
			Env:          []string{hostPath, "HOME=/root"},
			Cwd:          "/",
			Capabilities: &specs.LinuxCapabilities{Bounding: caps, Effective: caps, Permitted: caps},
		},
		Linux: &specs.Linux{
			// Relative, so that the host stays within the caller's own limits.
			CgroupsPath: h.cgroup(),
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.MountNamespace}, {Type: specs.UTSNamespace},
				{Type: specs.IPCNamespace}, {Type: specs.CgroupNamespace}, {Type: specs.NetworkNamespace},
			},
			Resources: h.resources(),
			// The kubelet does not start without the kernel's log.
			Devices:       []specs.LinuxDevice{{Path: "/dev/kmsg", Type: "c", Major: 1, Minor: 11}},
			ReadonlyPaths: []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sysrq-trigger"},
			// CAP_SYS_ADMIN, which a host needs, would allow these.
			Seccomp: &specs.LinuxSeccomp{
				DefaultAction: specs.ActAllow,
				Flags:         []specs.LinuxSeccompFlag{specs.LinuxSeccompFlagSpecAllow},
				Syscalls:      []specs.LinuxSyscall{{Names: []string{"swapon", "swapoff"}, Action: specs.ActErrno}},
			},
		},
	}
}

func (h container) resources() *specs.LinuxResources {
	// A privileged pod asks for every device, and cannot have more than its host.
	resources := &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: true, Access: "rwm"}}}
	if cores := h.lab.state.Cores; cores > 0 {
		const period = 100_000 // microseconds
		resources.CPU = &specs.LinuxCPU{Period: new(uint64(period)), Quota: new(int64(cores * period))}
	}
	return resources
}

func (h container) mounts() []specs.Mount {
	mount := func(destination, kind, source, options string) specs.Mount {
		return specs.Mount{Destination: destination, Type: kind, Source: source, Options: strings.Split(options, ",")}
	}
	mounts := []specs.Mount{
		mount("/proc", "proc", "proc", "nosuid,noexec,nodev"),
		mount("/dev", "tmpfs", "tmpfs", "nosuid,mode=755"),
		mount("/dev/pts", "devpts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
		mount("/dev/shm", "tmpfs", "tmpfs", "nosuid,nodev,mode=1777"),
		mount("/sys", "sysfs", "sysfs", "nosuid,noexec,nodev,ro"),
		mount("/sys/fs/cgroup", "cgroup", "cgroup", "nosuid,noexec,nodev"),
		mount("/run", "tmpfs", "tmpfs", "nosuid,nodev,mode=755"),
		mount("/tmp", "tmpfs", "tmpfs", "nosuid,nodev,mode=1777"),
		// containerd's overlays cannot sit on the root, which is an overlay itself.
		mount("/var", "bind", h.path("var"), "bind"),
	}
	if media := h.media(); media != "" {
		mounts = append(mounts, mount(mediaPath, "bind", media, "bind,ro"))
	}
	return mounts
}

// capabilities returns those of this process, less the ones that act on the whole machine.
func capabilities() []string {
	byNumber := strings.Fields(`CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP
		LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO
		SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD
		LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND
		AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`)
	global := strings.Fields("SYS_TIME SYS_MODULE SYS_RAWIO SYS_BOOT AUDIT_CONTROL MAC_ADMIN")
	var caps []string
	for number, name := range byNumber {
		held, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, uintptr(number), 0, 0, 0)
		if held == 1 && !slices.Contains(global, name) {
			caps = append(caps, "CAP_"+name)
		}
	}
	return caps
}
