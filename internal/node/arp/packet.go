// Package arp asks an Ethernet link who has an IPv4 address, and tells it who has one now. RFC 5227 describes both.
package arp

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
)

// The operations.
const (
	request = 1
	reply   = 2
)

const (
	macSize = 6
	// header says Ethernet and IPv4, and their sizes. Its last byte is the first of the operation.
	header     = "\x00\x01\x08\x00\x06\x04\x00"
	packetSize = len(header) + 1 + 2*(macSize+4)
)

// station is a sender or a target.
type station struct {
	mac [macSize]byte
	ip  [4]byte
}

func encode(operation byte, sender, target station) []byte {
	return slices.Concat([]byte(header), []byte{operation}, sender.mac[:], sender.ip[:], target.mac[:], target.ip[:])
}

// probe has no sender's address, so it changes nobody's cache.
func probe(own [macSize]byte, address netip.Addr) []byte {
	return encode(request, station{mac: own}, station{ip: address.As4()})
}

// announcements has both forms, as some equipment heeds only one.
func announcements(own [macSize]byte, address netip.Addr) [][]byte {
	self := station{own, address.As4()}
	return [][]byte{encode(request, self, station{ip: self.ip}), encode(reply, self, self)}
}

// claimant returns the sender of a packet that comes from an address. For any other packet it is nil.
func claimant(packet []byte, address netip.Addr) net.HardwareAddr {
	if len(packet) < packetSize || !bytes.HasPrefix(packet, []byte(header)) {
		return nil
	}
	sender := packet[len(header)+1:]
	if [4]byte(sender[macSize:]) != address.As4() {
		return nil
	}
	return bytes.Clone(sender[:macSize])
}
