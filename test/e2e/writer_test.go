//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/test/lab"
)

// pulse tries something five times a second, and keeps the longest time between two successes.
// An emulated host could not keep up with that, and gets a tenth of it.
type pulse struct {
	stop    func()
	mu      sync.Mutex
	last    time.Time
	longest time.Duration
	ended   time.Time
	acked   []int
}

func (w *world) pulse(try func(ctx context.Context, n int) error) *pulse {
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	p := &pulse{last: time.Now(), stop: func() { cancel(); running.Wait() }}
	w.Cleanup(p.stop)
	period := 200 * time.Millisecond
	if w.vm != nil {
		period *= 10
	}
	running.Go(func() {
		tick := time.NewTicker(period)
		defer tick.Stop()
		for n := 0; ctx.Err() == nil; n++ {
			running.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, 20*period)
				defer cancel()
				if try(ctx, n) == nil {
					p.beat(n)
				}
			})
			<-tick.C
		}
	})
	return p
}

func (p *pulse) beat(n ...int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if gap := time.Since(p.last); gap > p.longest {
		p.longest, p.ended = gap, time.Now()
	}
	p.last, p.acked = time.Now(), append(p.acked, n...)
}

// end stops the pulse, and logs and returns its longest silence.
func (p *pulse) end(w *world, what string) time.Duration {
	p.beat()
	p.stop()
	w.Logf("%s: %d successes; the longest gap was %.1fs, ending at %s", what, len(p.acked), p.longest.Seconds(), p.ended.Format(time.TimeOnly))
	return p.longest
}

// admin reads the site's administrator afresh, as a CA rotation replaces it.
func (w *world) admin() *tls.Config {
	conf, err := os.ReadFile(filepath.Join(w.Dir, "site/admin.kubeconfig"))
	w.must(err)
	ca, err := os.ReadFile(filepath.Join(w.Dir, "site/ca.crt"))
	w.must(err)
	pair, err := kube.EmbeddedPair(conf)
	w.must(err)
	config, err := pki.Client(ca, pair)
	w.must(err)
	return config
}

func (w *world) adminClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: w.lab.Dial, TLSClientConfig: w.admin()}}
}

// writer is a client outside the cluster. It takes the control planes in turn,
// as a site's balancer would, and records each write that one acknowledges.
type writer struct {
	// prefix keeps its names apart from those of an earlier writer.
	prefix string
	*pulse
	w      *world
	client atomic.Pointer[http.Client]
	// paused is held for reading by each write.
	paused sync.RWMutex
}

func (w *world) startWriter(planes ...string) *writer {
	wr := &writer{w: w, prefix: fmt.Sprint("write-", time.Now().Unix())}
	wr.renew()
	wr.pulse = w.pulse(func(ctx context.Context, n int) error {
		if !wr.paused.TryRLock() {
			return errors.New("the writer is paused")
		}
		defer wr.paused.RUnlock()
		url := fmt.Sprintf("https://%s:6443/api/v1/namespaces/default/configmaps", w.lab.Host(planes[n%len(planes)]).Address)
		body := strings.NewReader(fmt.Sprintf(`{"metadata":{"name":"%s-%d"}}`, wr.prefix, n))
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
		req.Header.Set("Content-Type", "application/json")
		return expect(wr.client.Load(), req, http.StatusCreated)
	})
	return wr
}

func (wr *writer) renew() { wr.client.Store(wr.w.adminClient()) }

// pause returns once no write is under way.
func (wr *writer) pause() (resume func()) {
	wr.paused.Lock()
	return wr.paused.Unlock
}

func (wr *writer) acknowledged() []int {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	return slices.Clone(wr.acked)
}

func (wr *writer) count() int { return len(wr.acknowledged()) }

// keepOnly forgets all but the first writes, which is what a restore does.
func (wr *writer) keepOnly(count int) {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	wr.acked = wr.acked[:count]
}

func expect(client *http.Client, req *http.Request, status int) error {
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != status {
		return fmt.Errorf("%s: %s", resp.Status, body)
	}
	return nil
}

// finish stops the writer and returns the longest time for which the API took no write.
func (wr *writer) finish() time.Duration { return wr.end(wr.w, "writes") }

// verify checks that every acknowledged write is there.
func (wr *writer) verify(host string) {
	wr.w.Helper()
	acked := wr.acknowledged()
	var list struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	wr.w.must(json.Unmarshal([]byte(wr.w.sh(host, "kubectl get --raw /api/v1/namespaces/default/configmaps")), &list))
	stored := map[string]bool{}
	for _, item := range list.Items {
		stored[item.Metadata.Name] = true
	}
	if len(acked) == 0 {
		wr.w.Error("no write was acknowledged")
	}
	for _, n := range acked {
		if !stored[fmt.Sprintf("%s-%d", wr.prefix, n)] {
			wr.w.Errorf("the acknowledged write %d is lost", n)
		}
	}
}

// startService runs two replicas behind a node port, and calls it through the nodes in turn.
func (w *world) startService(on string, through ...string) *pulse {
	w.sh(on, `kubectl apply -f - <<END
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: `+lab.WorkloadImage+`, args: [serve], readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 8080, nodePort: 30080}]}
END
kubectl rollout status deploy/web --timeout=3m`)
	client := &http.Client{Transport: &http.Transport{DialContext: w.lab.Dial, DisableKeepAlives: true}}
	return w.pulse(func(ctx context.Context, n int) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+w.lab.Host(through[n%len(through)]).Address+":30080", nil)
		return expect(client, req, http.StatusOK)
	})
}
