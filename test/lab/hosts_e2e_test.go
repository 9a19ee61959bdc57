//go:build e2e

package lab

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// up starts a lab, and checks after the test that Down leaves nothing.
func up(t *testing.T, media string, hosts ...string) *Lab {
	t.Helper()
	l, err := Up(t.Context(), Options{Name: t.Name(), Hosts: hosts, Media: media, Log: t.Output()})
	check(t, err)
	t.Cleanup(func() {
		check(t, l.Down())
		// Every process, and with it every other mount and namespace, was in these cgroups.
		if left := findCgroups(l.cgroupPrefix() + "*"); len(left) > 0 {
			t.Errorf("cgroups are left: %v", left)
		}
		if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), l.dir+"/") {
			t.Errorf("mounts are left:\n%s", mounts)
		}
		if _, err := os.Stat(l.dir); err == nil {
			t.Errorf("%s is left", l.dir)
		}
	})
	return l
}

// expect runs script on h and wants it to succeed with want in its output.
func expect(t *testing.T, h *Host, script, want string) {
	t.Helper()
	out, err := h.Run(t.Context(), script)
	if err != nil {
		t.Error(err)
	} else if !strings.Contains(out, want) {
		t.Errorf("%s on %s printed %q, want %q in it", script, h.Name, out, want)
	}
}

func eventually(t *testing.T, h *Host, script string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check(t, command.Poll(ctx, func() error {
		_, err := h.Run(ctx, script)
		return err
	}))
}

func TestHostsAreIsolated(t *testing.T) {
	l := up(t, "", "a", "b")
	a, b := l.Host("a"), l.Host("b")
	expect(t, b, "hostname; ip -brief -4 address show eth0 | grep -o '10.*/24'", "b\n10.77.0.12/24")
	expect(t, a, "systemctl is-system-running --wait || systemctl --failed", "running")
	expect(t, a, "ping -c 1 "+b.Address, "1 received")
	expect(t, a, `test -z "$(ip route show default)" && test ! -s /etc/resolv.conf`, "")
	expect(t, a, "test ! -w /proc/sys/vm/swappiness && test -w /proc/sys/net/ipv4/ip_forward", "")
	expect(t, a, "echo hello | systemd-cat; journalctl --sync; journalctl --boot", "hello")

	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	check(t, server.Listener.Close())
	var err error
	server.Listener, err = l.Listen("tcp", ":8000")
	check(t, err)
	server.Start()
	defer server.Close()
	expect(t, a, `bash -c 'exec 3<>/dev/tcp/10.77.0.1/8000; printf "GET / HTTP/1.0\r\n\r\n" >&3; cat <&3'`, "404")
}

func TestCommand(t *testing.T) {
	h := up(t, "", "a").Host("a")
	err := h.Command(t.Context(), "sh", "-c", "exit 7").Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 7 {
		t.Errorf("exit 7 gave %v", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := h.Command(ctx, "sh", "-c", "trap '' TERM; tail -f /dev/null & echo started; wait")
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	check(t, err)
	cancel()
	if cmd.Wait() == nil {
		t.Error("a cancelled command succeeded")
	}
	eventually(t, h, "! pgrep -x tail")
}

func TestPower(t *testing.T) {
	media := t.TempDir()
	check(t, os.WriteFile(filepath.Join(media, "file"), []byte("on the media"), 0o644))
	up(t, media, "a", "b")
	l, err := Open(t.Name())
	check(t, err)
	a, b := l.Host("a"), l.Host("b")
	expect(t, a, `set -e
		cat /proc/sys/kernel/random/boot_id | tee /etc/boot > /var/boot
		echo net.ipv4.ip_default_ttl=77 > /etc/sysctl.d/ttl.conf
		ip route add 10.96.0.0/12 dev eth0
		touch /run/gone`, "")

	check(t, a.PowerCut())
	if _, err := a.Run(t.Context(), "true"); err == nil {
		t.Error("a host that is off ran a command")
	}
	check(t, a.Boot(t.Context()))
	expect(t, a, "cmp /etc/boot /var/boot && ! cmp /etc/boot /proc/sys/kernel/random/boot_id", "differ")
	expect(t, a, "test ! -e /run/gone && ! ip route | grep 10.96 && sysctl net.ipv4.ip_default_ttl", "77")
	expect(t, a, "test ! -w /media/usb && cat /media/usb/file", "on the media")

	check(t, a.EjectMedia())
	expect(t, a, "test ! -e /media/usb/file", "")
	check(t, a.Reboot(t.Context()))
	expect(t, a, "test ! -e /media/usb/file", "")
	expect(t, a, "journalctl --boot=-1", "Power Off")
	expect(t, b, "cat /media/usb/file && ping -c 1 "+a.Address, "1 received")
}
