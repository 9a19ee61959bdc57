package host

import (
	"debug/elf"

	"golang.org/x/sys/unix"
)

// ReleaseProgram unmaps this program's read-only pages, which return as they are
// used. Start-up touches every package, and a service then needs few of them.
func ReleaseProgram() {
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
