package audit

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host/disk"
)

const proxyMetricsPort = "10249"

// metricsOnLoopback takes only the port from kube-proxy's settings, as its health checks rightly listen everywhere.
func metricsOnLoopback(o *observation, p *process) (findings []finding) {
	address, err := fieldOrFlag("metricsBindAddress", "metrics-bind-address", "127.0.0.1")(p)
	if err != nil {
		return []finding{unknown(err)}
	}
	if address.text == "" {
		return []finding{passed(address.evidence + ", so it serves no metrics")}
	}
	_, port, err := net.SplitHostPort(address.text)
	if err != nil {
		port = proxyMetricsPort
	}
	listening, err := listenersOf(o.Host.Files, p.pid)
	if err != nil {
		return []finding{unknown(err)}
	}
	for _, l := range listening {
		switch evidence := "it listens for metrics on " + l.String(); {
		case strconv.Itoa(int(l.Port())) != port:
		case l.Addr().IsLoopback():
			findings = append(findings, passed(evidence))
		default:
			findings = append(findings, finding{Fail, evidence + asksFor + isLoopback.asksFor, correctTheProxy})
		}
	}
	if len(findings) == 0 {
		return []finding{unknown(fmt.Errorf("it does not listen on port %s, which is that of its metrics", port))}
	}
	return findings
}

// kube-proxy's settings are an object of the cluster, which a worker cannot repair.
const correctTheProxy = "run `nodeinstall repair` on a control plane; if that changes nothing, " +
	"remove metricsBindAddress from kubeProxy.config in cluster.yaml, " + applyTheKit

// listenersOf returns the addresses of a process's own listening TCP sockets.
func listenersOf(files disk.FS, pid int) (listening []netip.AddrPort, err error) {
	proc := fmt.Sprintf("/proc/%d", pid)
	open, err := files.ReadDir(proc + "/fd")
	if err != nil {
		return nil, err
	}
	own := map[string]bool{}
	for _, fd := range open {
		info, _ := files.Lstat(proc + "/fd/" + fd) // It may have been closed since.
		own[info.Link] = true
	}
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := files.ReadFile(proc + "/net/" + table) // A host may have no IPv6.
		for line := range strings.Lines(string(text)) {
			if address, inode, ok := parseListener(line); ok && own["socket:["+inode+"]"] {
				listening = append(listening, address)
			}
		}
	}
	return listening, nil
}

// parseListener reads a line of /proc/net/tcp or tcp6, if that is of a listening socket.
func parseListener(line string) (address netip.AddrPort, inode string, ok bool) {
	const listens = "0A"
	fields := strings.Fields(line)
	if len(fields) < 10 || fields[3] != listens {
		return address, "", false
	}
	hexAddress, hexPort, _ := strings.Cut(fields[1], ":")
	raw, addressErr := hex.DecodeString(hexAddress)
	port, portErr := strconv.ParseUint(hexPort, 16, 16)
	for i := 0; i+4 <= len(raw); i += 4 { // The kernel prints each four bytes as a number of its own byte order.
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	ip, ok := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(ip.Unmap(), uint16(port)), fields[9], ok && addressErr == nil && portErr == nil
}
