package exchange

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"

	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

const (
	// patience is how long a node may take to answer, and to send each pace of bytes.
	patience = 30 * time.Second
	pace     = 256 << 10
	// respite is how long a node that could not be reached is not tried again.
	respite = 5 * time.Second
)

// ErrRemoved is another node's refusal of this one.
var ErrRemoved = errors.New("this node's name was removed from the cluster")

// Pool is a node's connections.
type Pool interface {
	Link(link.Realm) (link.Client, error)
	// Workers may know of nodes that the kit does not.
	Workers(context.Context) []cluster.Node
}

// Client is one node's. It is safe for concurrent use.
type Client struct {
	node desired.Node
	pool Pool
	out  *ui.Printer

	mu sync.Mutex
	// silent are by address.
	silent map[string]silence
}

type silence struct {
	since time.Time
	cause error
}

// New returns a client. out is told of peers that send wrong bytes.
func New(n desired.Node, pool Pool, out *ui.Printer) *Client {
	return &Client{node: n, pool: pool, out: out, silent: map[string]silence{}}
}

// realm returns the CA that this node shares with another, or "".
func (c *Client) realm(other cluster.Node) link.Realm {
	switch {
	case c.node.Kubernetes() && other.Has(cluster.ControlPlane, cluster.Worker):
		return link.Kubernetes
	case c.node.IsServer() && other.Has(cluster.ControlPlane, cluster.Etcd):
		return link.Etcd
	}
	return ""
}

// ask sends a request, and ends it if the other node stalls for longer than wait.
func (c *Client) ask(
	ctx context.Context, method string, to cluster.Node, path string, wait time.Duration,
) (*http.Response, error) {
	if err := c.recentSilence(to); err != nil {
		return nil, err
	}
	transport, err := c.pool.Link(c.realm(to))
	if err != nil {
		return nil, err
	}
	stalling, cancel := context.WithCancelCause(ctx)
	req, err := http.NewRequestWithContext(stalling, method, "https://"+net.JoinHostPort(to.Address, link.Port)+path, nil)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	timer := time.AfterFunc(wait, func() { cancel(fmt.Errorf("it sent too little in %s", wait)) })
	resp, err := transport.RoundTrip(req)
	if err != nil {
		timer.Stop()
		cancel(nil)
		return nil, c.noteSilence(ctx, to, err)
	}
	resp.Body = &paced{ReadCloser: resp.Body, timer: timer, cancel: cancel}
	return resp, nil
}

func (c *Client) recentSilence(n cluster.Node) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last, has := c.silent[n.Address]; has && time.Since(last.since) < respite {
		return last.cause
	}
	return nil
}

func (c *Client) noteSilence(ctx context.Context, n cluster.Node, err error) error {
	if errors.Is(err, syscall.ECONNREFUSED) { // Asking again costs nothing.
		return fmt.Errorf("%s refuses TCP %s: %s is not running there, or a firewall rejects the port",
			n.Name, link.Port, config.Bundles)
	}
	err = fmt.Errorf("%s does not answer on TCP %s: %w", n.Name, link.Port, err)
	if ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.silent[n.Address] = silence{time.Now(), err}
	}
	return err
}

// paced gives the sender more time whenever it has sent enough.
type paced struct {
	io.ReadCloser
	timer  *time.Timer
	cancel context.CancelCauseFunc
	read   int
}

func (p *paced) Read(buffer []byte) (int, error) {
	n, err := p.ReadCloser.Read(buffer)
	if p.read += n; p.read >= pace {
		p.read = 0
		p.timer.Reset(patience)
	}
	return n, err
}

func (p *paced) Close() error {
	p.timer.Stop()
	defer p.cancel(nil)
	return p.ReadCloser.Close()
}

// refusal words an answer that is not the one wanted.
func refusal(from cluster.Node, resp *http.Response) error {
	if resp.Header.Get(RemovedHeader) != "" {
		return fmt.Errorf("%s says that %w", from.Name, ErrRemoved)
	}
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<10))
	return fmt.Errorf("%s answers %d: %s", from.Name, resp.StatusCode, Printable(strings.TrimSpace(string(text))))
}

// Printable keeps another node's text from steering this one's terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, text)
}
