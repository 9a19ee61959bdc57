package bundler

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
)

// checkProgram refuses a binary that the platform's nodes could not run. It
// sees only the first bytes of a stream, which debug/elf's reader cannot work on.
func (p *project) checkProgram(f wantedFile, dest string, head []byte) error {
	var h elf.Header64
	if _, err := binary.Decode(head, binary.LittleEndian, &h); err != nil || !bytes.HasPrefix(head, []byte(elf.ELFMAG)) {
		if bytes.HasPrefix(head, []byte{0xcf, 0xfa, 0xed, 0xfe}) {
			return fmt.Errorf("%s is a program for macOS, not for %s", dest, f.platform)
		}
		return nil
	}
	names := map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}
	machine := elf.Machine(h.Machine)
	if names[machine] != path.Base(f.platform) && machine != elf.EM_BPF {
		name, known := names[machine]
		if !known {
			name = machine.String()
		}
		return fmt.Errorf("%s is a program for %s, not for %s; put {arch} in its source, or correct it", dest, name, f.platform)
	}
	programs := make([]elf.Prog64, h.Phnum)
	_, _ = binary.Decode(head[min(h.Phoff, uint64(len(head))):], binary.LittleEndian, programs)
	dynamic := slices.ContainsFunc(programs, func(p elf.Prog64) bool { return elf.ProgType(p.Type) == elf.PT_INTERP })
	if dynamic && f.core && (f.Name == "containerd" || f.Name == "runc") {
		p.ui.Linef("warning: %s is dynamically linked and may not start on older hosts; upstream has a static build", dest)
	}
	return nil
}
