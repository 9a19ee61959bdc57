package fake

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/node/peer"
	"github.com/kubeferry/kubeferry/internal/node/podnet"
	"github.com/kubeferry/kubeferry/internal/pki"
)

const dialTimeout = 2 * time.Second

// peers is a process's host.Peers.
type peers struct{ *Process }

// announcer is a process that answers on etcd's peer port.
type announcer struct {
	process  *Process
	identity identity
	waiting  func() etcd.Waiting
}

// dial returns the machine that listens on a port.
func (m *Machine) dial(address, port string) (*Machine, error) {
	other := m.reach(address)
	switch {
	case other == nil || other.blocksLink && port == link.Port:
		return nil, silence{fmt.Errorf("dial tcp %s:%s: i/o timeout", address, port), dialTimeout}
	case !other.listens(port):
		return nil, fmt.Errorf("dial tcp %s:%s: %w", address, port, syscall.ECONNREFUSED)
	}
	return other, nil
}

func (p peers) Dial(ctx context.Context, hostPort string) error {
	return p.call(ctx, func() error {
		_, err := p.Machine.dial(splitURL(hostPort))
		return err
	})
}

func (p peers) AskPeerPort(ctx context.Context, id pki.Identity, address string) etcd.Answer {
	caller := p.identity(id)
	answer, _ := ask(ctx, p.Process, func() (etcd.Answer, error) {
		other, err := p.Machine.dial(address, etcd.PeerPort)
		switch {
		case err != nil:
		case other.etcd != nil && p.world.handshake(caller, other.etcd.peerIdentity()):
			return etcd.Answer{Running: new(other.etcd.view())}, nil
		case other.announcer != nil && p.world.handshake(caller, other.announcer.identity):
			return etcd.Answer{Waiting: new(other.announcer.waiting())}, nil
		}
		return etcd.Answer{}, err
	})
	return answer
}

func (p peers) Announce(id pki.Identity, address string, waiting func() etcd.Waiting) (func(), error) {
	m := p.Machine
	own := p.identity(id)
	stop := func() {
		_ = p.now(func() error { // A dead process has closed its ports.
			m.announcer = nil
			return nil
		})
	}
	return read(p.Process, func() (func(), error) {
		if address != m.Address || m.listens(etcd.PeerPort) {
			return nil, fmt.Errorf("listen on etcd's peer port: %w", syscall.EADDRINUSE)
		}
		m.announcer = &announcer{p.Process, own, waiting}
		return stop, nil
	})
}

func (p peers) Etcd(id pki.Identity, addresses ...string) (etcd.Client, error) {
	if len(addresses) == 0 {
		return nil, errors.New("connect to etcd: etcdclient: no available endpoints")
	}
	return &etcdClient{Process: p.Process, caller: p.identity(id), addresses: addresses}, nil
}

func (p peers) API(id pki.Identity, server string) (kube.API, error) {
	caller := p.identity(id)
	if len(caller.own) == 0 {
		return nil, errors.New("read a certificate and its key: no PEM data")
	}
	return apiClient{Process: p.Process, config: kubeconfig{identity: caller, server: server}}, nil
}

func (p peers) Explain(ctx context.Context, _ pki.Identity, targets []peer.Target) string {
	lines, _ := ask(ctx, p.Process, func() (lines []string, _ error) {
		for _, t := range targets {
			switch other := p.Machine.reach(t.Address); {
			case other == nil:
				lines = append(lines, t.Name+": unreachable")
			case !other.listens(t.Port):
				lines = append(lines, t.Name+": "+t.Service+" is not listening")
			}
		}
		return lines, nil
	})
	return strings.Join(lines, "\n")
}

func (p peers) Resolve(ctx context.Context, server, name string) error {
	return p.call(ctx, func() error {
		address, _ := splitURL(server)
		if !p.Machine.routesTo(netip.MustParseAddr(address)) || !p.Machine.resolves() {
			return silence{fmt.Errorf("lookup %s: i/o timeout", name), dialTimeout}
		}
		return nil
	})
}

func (p peers) AsPod(ctx context.Context, _ podnet.Plugin, use func(host.Resolve) error) error {
	forwards, err := read(p.Process, func() (bool, error) {
		if !p.Machine.attachPod() {
			return false, errors.New("run /opt/cni/bin/flannel: exit status 1")
		}
		return p.Machine.disk.Text(host.SysctlPath("net.ipv4.ip_forward")) == "1", nil
	})
	if err != nil {
		return err
	}
	// One answer stands for all of a visit, as the model loses no packet by chance.
	answer := errors.New("i/o timeout")
	if forwards {
		answer = p.call(ctx, p.Machine.answersPods)
	}
	return use(func(context.Context, string, string) error { return answer })
}

func (m *Machine) answersPods() error {
	if !m.resolves() {
		return silence{errors.New("i/o timeout"), dialTimeout}
	}
	return nil
}

func (p peers) AskProbe(ctx context.Context, from, to string) error {
	return p.call(ctx, func() error {
		for _, address := range []string{from, to} {
			if !p.Machine.reachesPod(address) {
				return fmt.Errorf("dial tcp %s: no route to host", address)
			}
		}
		return p.Machine.policyVerdict()
	})
}
