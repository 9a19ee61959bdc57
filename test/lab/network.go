package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// BridgeAddress is the address that Dial comes from and Listen listens on.
const BridgeAddress = "10.77.0.1"

const (
	firstHost = 11 // the last byte of its address
	maxHosts  = 200
	bridge    = "br0"

	threadNamespace = "/proc/thread-self/ns/net"
)

func address(number int) *net.IPNet {
	return &net.IPNet{IP: net.IPv4(10, 77, 0, byte(number)), Mask: net.CIDRMask(24, 32)}
}

// mac is the same on every boot, so that neighbours' ARP entries stay true.
func mac(number int) net.HardwareAddr { return net.HardwareAddr{2, 0, 10, 77, 0, byte(number)} }

// namespace is the file that keeps the bridge's network namespace alive.
func (l *Lab) namespace() string { return filepath.Join(l.dir, "netns") }

// Dial connects from the lab's network to addr, which is an IP address and a port.
func (l *Lab) Dial(ctx context.Context, network, addr string) (conn net.Conn, err error) {
	// A name would be resolved by another goroutine, outside the namespace.
	if _, err := netip.ParseAddrPort(addr); err != nil {
		return nil, fmt.Errorf("dial %s in the lab: %w", addr, err)
	}
	err = inNamespace(l.namespace(), func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, addr)
		return err
	})
	return conn, err
}

// Listen listens on the lab's network. An addr with no host means BridgeAddress.
func (l *Lab) Listen(network, addr string) (listener net.Listener, err error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, fmt.Errorf("listen in the lab: %w", err)
	}
	err = inNamespace(l.namespace(), func() error {
		listener, err = net.Listen(network, net.JoinHostPort(cmp.Or(host, BridgeAddress), port))
		return err
	})
	return listener, err
}

// createNetwork makes a namespace whose only link to anything is the bridge.
func (l *Lab) createNetwork() error {
	if err := os.WriteFile(l.namespace(), nil, 0o600); err != nil {
		return err
	}
	return onThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		if err := unix.Mount(threadNamespace, l.namespace(), "", unix.MS_BIND, ""); err != nil {
			return err
		}
		if err := netlink.LinkAdd(&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridge, HardwareAddr: mac(1), TxQLen: -1}}); err != nil {
			return err
		}
		return errors.Join(configure("lo", nil), configure(bridge, address(1)))
	})
}

func (h *Host) port() string { return fmt.Sprint("host", h.number) }

// plug gives the network namespace of pid its eth0.
func (h container) plug(pid int) error {
	err := inNamespace(h.lab.namespace(), func() error {
		master, err := netlink.LinkByName(bridge)
		if err != nil {
			return err
		}
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.MasterIndex = h.port(), master.Attrs().Index
		veth := netlink.NewVeth(attrs)
		veth.PeerName, veth.PeerHardwareAddr, veth.PeerNamespace = "eth0", mac(h.number), netlink.NsPid(pid)
		if err := netlink.LinkAdd(veth); err != nil {
			return err
		}
		return configure(h.port(), nil)
	})
	if err != nil {
		return err
	}
	return inNamespace(fmt.Sprintf("/proc/%d/ns/net", pid), func() error { return configure("eth0", address(h.number)) })
}

// plug gives the bridge a tap device for QEMU to open.
func (h virtualMachine) plug() error {
	return inNamespace(h.lab.namespace(), func() error {
		master, err := netlink.LinkByName(bridge)
		if err != nil {
			return err
		}
		attrs := netlink.NewLinkAttrs()
		attrs.Name = h.port()
		attrs.MasterIndex = master.Attrs().Index
		tap := &netlink.Tuntap{LinkAttrs: attrs, Mode: netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_NO_PI}
		if err := netlink.LinkAdd(tap); err != nil {
			return err
		}
		return configure(h.port(), nil)
	})
}

// unplug deletes the host's link now. Left to the kernel, its name stays taken for a while.
func (h *Host) unplug() error {
	return inNamespace(h.lab.namespace(), func() error {
		link, err := netlink.LinkByName(h.port())
		if err == nil {
			err = netlink.LinkDel(link)
		}
		if errors.As(err, new(netlink.LinkNotFoundError)) || errors.Is(err, unix.ENODEV) {
			return nil
		}
		return err
	})
}

// configure brings a link of the current namespace up, with addr if not nil.
func configure(name string, addr *net.IPNet) error {
	link, err := netlink.LinkByName(name)
	if err == nil && addr != nil {
		err = netlink.AddrAdd(link, &netlink.Addr{IPNet: addr})
	}
	if err == nil {
		err = netlink.LinkSetUp(link)
	}
	if err != nil {
		return fmt.Errorf("configure %s: %w", name, err)
	}
	return nil
}

func inNamespace(path string, do func() error) error {
	namespace, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = namespace.Close() }()
	return onThread(func() error {
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("enter %s: %w", path, err)
		}
		return do()
	})
}

// onThread runs do on a thread whose network namespace it may change.
func onThread(do func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open(threadNamespace)
		if err != nil {
			result <- err
			return
		}
		err = do()
		// A thread that cannot go back stays locked, and ends with the goroutine.
		if unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
		result <- errors.Join(err, home.Close())
	}()
	return <-result
}
