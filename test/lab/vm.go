package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kubeferry/kubeferry/test/lab/internal/command"
	"github.com/kubeferry/kubeferry/test/lab/internal/parts"
)

// An emulated machine is some twenty times slower than this one.
const (
	vmBootTimeout     = 10 * time.Minute
	vmShutdownTimeout = 3 * time.Minute
)

// emulationOptions spare the emulator what costs it most: a switch between processes, of
// which fine timers cause many, and code that it has to translate again at a new address.
const emulationOptions = "highres=off nohz=off norandmaps mitigations=off init_on_alloc=0"

// VM describes hosts that have a kernel of their own.
type VM struct {
	// Profile names the hosts' conditions: stock, rhel, ubuntu or arm64.
	Profile string
	// UserData is for cloud-init, which the profile ubuntu has.
	UserData string
	// KVM runs the hosts on this machine's processor, where that works.
	KVM bool
	// OneCPU names hosts that get one processor and not two. Emulated processors
	// that outnumber the machine's spend their time waiting for each other.
	OneCPU []string
}

// virtualMachine is a host that QEMU runs.
type virtualMachine struct{ *Host }

// patchingRace is how a kernel dies when one emulated processor runs code that the other is patching.
const patchingRace = "Oops: int3"

func (h virtualMachine) boot(ctx context.Context) error {
	err := h.start(ctx)
	console, _ := os.ReadFile(h.path("console.log"))
	if err == nil || !strings.Contains(string(console), patchingRace) {
		return err
	}
	if err := h.PowerCut(); err != nil {
		return err
	}
	return h.start(ctx)
}

func (h virtualMachine) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, vmBootTimeout)
	defer cancel()
	if err := h.fillStick(ctx); err != nil {
		return err
	}
	if err := h.plug(); err != nil {
		return fmt.Errorf("connect eth0: %w", err)
	}
	board := h.board()
	if err := command.Run(h.onBridge(ctx, board.emulator, h.qemuArgs(board)...)); err != nil {
		return err
	}
	return command.Poll(ctx, func() error {
		if !h.running() {
			cancel()
			return errors.New("QEMU ended")
		}
		return h.connect(ctx)
	})
}

// board is what differs between the architectures.
type board struct{ emulator, machine, cpu, console string }

// board picks plain processors, since newer ones' features are slow to emulate.
func (h virtualMachine) board() board {
	if parts.ProfileArch(h.lab.state.VM.Profile) == "arm64" {
		return board{"qemu-system-aarch64", "virt", "cortex-a72", "ttyAMA0"}
	}
	return board{"qemu-system-x86_64", "q35", "Nehalem", "ttyS0"}
}

func (h virtualMachine) qemuArgs(b board) []string {
	args := []string{"-accel", "tcg,thread=multi,tb-size=1024", "-cpu", b.cpu}
	if h.lab.state.VM.KVM {
		args = []string{"-accel", "kvm", "-cpu", "host"}
	}
	image := h.lab.state.Root
	profileOptions, _ := os.ReadFile(filepath.Join(image, "cmdline")) // Only some profiles have any.
	// A panic ends QEMU at once, so that nobody waits for a dead host.
	kernelOptions := "root=LABEL=root rw panic=-1 net.ifnames=0 console=" + b.console + " systemd.hostname=" + h.Name
	if !h.lab.state.VM.KVM {
		kernelOptions += " " + emulationOptions
	}
	cpus := "2"
	if slices.Contains(h.lab.state.VM.OneCPU, h.Name) {
		cpus = "1"
	}
	args = append(args,
		"-M", b.machine, "-nodefaults", "-display", "none", "-smp", cpus, "-m", "4096", "-no-reboot",
		"-daemonize", "-pidfile", h.path(qemuPIDFile), "-serial", "file:console.log",
		"-kernel", filepath.Join(image, "vmlinuz"), "-initrd", filepath.Join(image, "initrd.img"),
		"-append", kernelOptions+" "+strings.TrimSpace(string(profileOptions)),
		"-device", "virtio-rng-pci",
		"-netdev", "tap,id=eth0,script=no,downscript=no,ifname="+h.port(),
		"-device", "virtio-net-pci,netdev=eth0,romfile=,mac="+mac(h.number).String())
	for _, drive := range h.drives() {
		args = append(args, "-drive", "if=virtio,"+drive)
	}
	return args
}

func (h virtualMachine) running() bool { return qemuPID(h.path()) != 0 }

func (h virtualMachine) shutDown(ctx context.Context) error {
	pid := qemuPID(h.path())
	if pid == 0 {
		return nil
	}
	_, err := h.Run(ctx, "systemctl poweroff") // The connection may end before it answers.
	if awaitEnd(ctx, pid, vmShutdownTimeout) {
		return nil
	}
	return err
}

func (h virtualMachine) kill() error { return killQEMU(h.path()) }

const qemuPIDFile = "qemu.pid"

// qemuPID returns the ID of the QEMU that runs the host in dir, or 0.
func qemuPID(dir string) int {
	file := filepath.Join(dir, qemuPIDFile)
	text, _ := os.ReadFile(file)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	// The file outlives a killed QEMU, and the ID may be another process's by now.
	args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if !strings.Contains(string(args), "\x00-pidfile\x00"+file+"\x00") {
		return 0
	}
	return pid
}

func killQEMU(dir string) error {
	defer disconnect(dir)
	pid := qemuPID(dir)
	if pid == 0 {
		return nil
	}
	_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended meanwhile
	// QEMU holds this lock until its last thread has let go of the disks.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return command.Poll(ctx, func() error { return unlocked(filepath.Join(dir, qemuPIDFile)) })
}

func unlocked(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK})
	return errors.Join(err, file.Close())
}
