package arp

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	probes = 3
	// ProbeTime is how long WhoHas takes.
	ProbeTime = probes * 100 * time.Millisecond
)

// socket sends and receives on one interface. The kernel adds and removes the Ethernet header.
type socket struct {
	fd       int
	own      [macSize]byte
	everyone unix.SockaddrLinklayer
}

func open(link *net.Interface) (*socket, error) {
	if len(link.HardwareAddr) != macSize {
		return nil, fmt.Errorf("%s is not an Ethernet interface", link.Name)
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("open a socket for ARP: %w", err)
	}
	protocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ARP))
	s := &socket{fd: fd, own: [macSize]byte(link.HardwareAddr)}
	s.everyone = unix.SockaddrLinklayer{
		Protocol: protocol, Ifindex: link.Index, Halen: macSize, Addr: [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
	}
	if err := unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: protocol, Ifindex: link.Index}); err != nil {
		s.close()
		return nil, fmt.Errorf("listen for ARP on %s: %w", link.Name, err)
	}
	return s, nil
}

func (s *socket) close() { _ = unix.Close(s.fd) }

func (s *socket) broadcast(packet []byte) error {
	if err := unix.Sendto(s.fd, packet, 0, &s.everyone); err != nil {
		return fmt.Errorf("send ARP: %w", err)
	}
	return nil
}

// listen passes on the packets that arrive until a time.
func (s *socket) listen(until time.Time, heard func(packet []byte)) error {
	packet := make([]byte, packetSize)
	for last := false; !last; {
		// A process that was kept from running still reads what came meanwhile.
		left := max(0, time.Until(until))
		last = left == 0
		_, err := unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}, int(left.Milliseconds())+1)
		if err == nil || errors.Is(err, unix.EINTR) {
			err = s.drain(packet, heard)
		}
		if err != nil {
			return fmt.Errorf("receive ARP: %w", err)
		}
	}
	return nil
}

// drain has a limit, so that a storm on the link cannot keep it.
func (s *socket) drain(buffer []byte, heard func(packet []byte)) error {
	for range 1000 {
		n, err := unix.Read(s.fd, buffer)
		if errors.Is(err, unix.EAGAIN) {
			return nil
		}
		if err != nil {
			return err
		}
		heard(buffer[:n])
	}
	return nil
}

// WhoHas returns the hardware addresses that answer for an address.
func WhoHas(ctx context.Context, link *net.Interface, address netip.Addr) (owners []string, err error) {
	s, err := open(link)
	if err != nil {
		return nil, err
	}
	defer s.close()
	note := func(packet []byte) {
		if mac := claimant(packet, address); mac != nil && !slices.Contains(owners, mac.String()) {
			owners = append(owners, mac.String())
		}
	}
	for range probes {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err := s.broadcast(probe(s.own, address)); err != nil {
			return nil, err
		}
		if err := s.listen(time.Now().Add(ProbeTime/probes), note); err != nil {
			return nil, err
		}
	}
	return owners, nil
}

// Announce has the link's other hosts send an address's packets to this interface.
func Announce(link *net.Interface, address netip.Addr) error {
	s, err := open(link)
	if err != nil {
		return err
	}
	defer s.close()
	for _, packet := range announcements(s.own, address) {
		if err := s.broadcast(packet); err != nil {
			return err
		}
	}
	return nil
}
