package etcd

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"
)

const (
	// waitingHeader marks an answer as nodeinstall's, and holds the version of its format.
	waitingHeader = "X-Kubeferry-Waiting"
	waitingFormat = "1"
	maxAnswer     = 1 << 20
)

// Ballot is one node's bid to start a cluster. A node that withdraws a bid never uses its ID again.
type Ballot struct {
	Node string `json:"node"`
	ID   string `json:"id"`
}

// Waiting is what a node with no etcd data tells the others on etcd's peer port.
type Waiting struct {
	// Purpose is the same on nodes that want to start the same cluster. It is
	// empty on a node that has lost its data, and will only join.
	Purpose string `json:"purpose"`
	// Trace is true if the node knows that this site has had a cluster.
	Trace bool   `json:"trace"`
	Vote  Ballot `json:"vote"`
}

// Answer is what a host's peer port says. Both fields are nil if it says
// nothing, whatever the cause: such a host may hold data.
type Answer struct {
	// Running is the member's own view, which it gives with or without a quorum.
	Running *Cluster
	Waiting *Waiting
}

func get(ctx context.Context, config *tls.Config, url string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
	return (&http.Client{Timeout: 2 * time.Second, Transport: transport}).Do(req)
}

// AskPeerPort asks a host for etcd's member list.
func AskPeerPort(ctx context.Context, config *tls.Config, address string) Answer {
	resp, err := get(ctx, config, PeerURL(address)+"/members")
	if err != nil {
		return Answer{}
	}
	defer resp.Body.Close()
	return parseAnswer(resp.Header, resp.Body)
}

func parseAnswer(header http.Header, body io.Reader) Answer {
	decoder := json.NewDecoder(io.LimitReader(body, maxAnswer))
	var waiting Waiting
	if header.Get(waitingHeader) == waitingFormat && decoder.Decode(&waiting) == nil {
		return Answer{Waiting: &waiting}
	}
	running := Cluster{ID: header.Get("X-Etcd-Cluster-ID")}
	if running.ID != "" && decoder.Decode(&running.Members) == nil {
		return Answer{Running: &running}
	}
	return Answer{}
}

// Announce answers on the peer port, which the firewall already lets through, until stop is called.
func Announce(config *tls.Config, address string, waiting func() Waiting) (stop func(), err error) {
	listener, err := tls.Listen("tcp", net.JoinHostPort(address, PeerPort), config)
	if err != nil {
		return nil, fmt.Errorf("listen on etcd's peer port: %w", err)
	}
	server := &http.Server{
		ReadHeaderTimeout: requestTimeout,
		ErrorLog:          log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(waitingHeader, waitingFormat)
			// Running members call here too. They take 403 and 410 to mean that they were removed.
			w.WriteHeader(http.StatusServiceUnavailable)
			_ = json.NewEncoder(w).Encode(waiting())
		}),
	}
	go func() { _ = server.Serve(listener) }()
	return func() {
		_ = server.Close()
		_ = listener.Close() // Serve may not have begun.
	}, nil
}
