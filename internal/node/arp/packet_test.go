package arp

import (
	"encoding/hex"
	"net/netip"
	"strings"
	"testing"
)

var (
	own     = [macSize]byte{2, 0, 0, 0, 0, 0x11}
	address = netip.MustParseAddr("192.0.2.100")
)

func TestPacketsAreThoseOfTheStandard(t *testing.T) {
	both := announcements(own, address)
	for want, got := range map[string][]byte{
		"0001 0800 06 04 0001 020000000011 00000000 000000000000 c0000264": probe(own, address),
		"0001 0800 06 04 0001 020000000011 c0000264 000000000000 c0000264": both[0],
		"0001 0800 06 04 0002 020000000011 c0000264 020000000011 c0000264": both[1],
	} {
		if hex.EncodeToString(got) != strings.ReplaceAll(want, " ", "") {
			t.Errorf("got %x, want %s", got, want)
		}
	}
}

func TestOnlyAPacketFromTheAddressClaimsIt(t *testing.T) {
	answer := encode(reply, station{own, address.As4()}, station{})
	for name, test := range map[string]struct {
		packet []byte
		want   string
	}{
		"an answer":            {answer, "02:00:00:00:00:11"},
		"a padded answer":      {append(answer[:packetSize:packetSize], make([]byte, 18)...), "02:00:00:00:00:11"},
		"an announcement":      {announcements(own, address)[0], "02:00:00:00:00:11"},
		"another host's probe": {probe(own, address), ""},
		"another address":      {announcements(own, address.Next())[1], ""},
		"a short packet":       {answer[:packetSize-1], ""},
		"another protocol":     {append([]byte{1}, answer[1:]...), ""},
	} {
		if got := claimant(test.packet, address).String(); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func FuzzClaimant(f *testing.F) {
	f.Add(announcements(own, address)[0])
	f.Add([]byte(header))
	f.Fuzz(func(t *testing.T, packet []byte) {
		if mac := claimant(packet, address); mac != nil && len(mac) != macSize {
			t.Errorf("%x gives %s", packet, mac)
		}
	})
}
