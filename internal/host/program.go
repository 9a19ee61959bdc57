package host

import (
	"debug/elf"
	"runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// UseOneCore suits a service that mostly waits. With more, each wake-up also wakes a thread to look for work.
func UseOneCore() { runtime.GOMAXPROCS(1) }

// ReleaseMemory gives back the free heap, and unmaps this program's read-only pages, which return as
// they are used. Start-up and busy spells touch most packages, and an idle service needs few of them.
func ReleaseMemory() {
	debug.FreeOSMemory()
	self, err := elf.Open("/proc/self/exe")
	if err != nil {
		return
	}
	defer self.Close()
	for _, p := range self.Progs {
		if self.Type == elf.ET_EXEC && p.Type == elf.PT_LOAD && p.Flags&elf.PF_W == 0 {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(p.Vaddr), uintptr(p.Filesz), unix.MADV_DONTNEED)
		}
	}
}
