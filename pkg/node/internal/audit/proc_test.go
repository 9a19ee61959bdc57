package audit

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/disk"
)

// This holds the recorded trees to the kernel's own, with the test as the process.
func TestTheRealProcIsReadAlike(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	want := []netip.AddrPort{netip.MustParseAddrPort(listener.Addr().String())}
	if got, err := listenersOf(disk.Local(), os.Getpid()); !slices.Equal(got, want) {
		t.Errorf("it listens on %v (%v), want %v", got, err, want)
	}

	p := &process{program: program{name: filepath.Base(os.Args[0])}}
	if err := p.read(disk.Local(), os.Getpid(), time.Now()); err != nil {
		t.Fatal(err)
	}
	source, err := filepath.Abs("proc_test.go")
	if err != nil {
		t.Fatal(err)
	}
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(source, link); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"proc_test.go", link} {
		if e, err := p.view.stat(name); err != nil || !e.Mode.IsRegular() {
			t.Errorf("%s is %v (%v)", name, e.Mode, err)
		}
	}
}
