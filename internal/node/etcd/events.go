package etcd

import "net"

// The ports of the second cluster, which holds Kubernetes' events.
const (
	EventsClientPort = "2382"
	EventsPeerPort   = "2383"
)

// Events returns what a Client takes for an address, to call the events member there.
func Events(address string) string { return net.JoinHostPort(address, EventsClientPort) }

// EventsPeerURL is where the events member at an address serves other members.
func EventsPeerURL(address string) string {
	return "https://" + net.JoinHostPort(address, EventsPeerPort)
}

// withClientPort completes an address that names no port.
func withClientPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(address, ClientPort)
}
