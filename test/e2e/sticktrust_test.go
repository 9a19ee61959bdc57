//go:build e2e

package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/test/lab"
)

// kubeletOf returns the identity in a worker's kit.
func (w *world) kubeletOf(worker string) *tls.Config {
	read := func(name string) []byte {
		w.desk(fmt.Sprintf("tar -xOf site/kits/%s.kit %s >.member", worker, name))
		data, err := os.ReadFile(filepath.Join(w.Dir, ".member"))
		w.must(err)
		return data
	}
	config, err := pki.Client(read("ca.crt"), pki.Pair{Cert: read("kubelet.crt"), Key: read("kubelet.key")})
	w.must(err)
	return config
}

// askService sends a request, such as "GET /v1/catalog", to a lab host's bundle service.
func (w *world) askService(as *tls.Config, host, request string, status int) error {
	config := as.Clone()
	config.ServerName = string(link.Kubernetes)
	config.InsecureSkipVerify = true // What is tested is the server's check.
	client := &http.Client{Transport: &http.Transport{DialContext: w.lab.Dial, TLSClientConfig: config}}
	defer client.CloseIdleConnections()
	method, path, _ := strings.Cut(request, " ")
	url := "https://" + w.lab.Host(host).Address + ":" + link.Port + path
	req, err := http.NewRequestWithContext(w.Context(), method, url, nil)
	w.must(err)
	return expect(client, req, status)
}

func identities(w *world) {
	worker := w.kubeletOf("w1")
	smallest := w.sh("cp1", "ls -Sr /var/lib/kubeferry/blobs | grep -v sig | head -n 1")
	blob := "/v1/blobs/sha256:" + strings.TrimSpace(smallest)
	sum := "sha256:" + strings.Repeat("0", 64)
	for request, status := range map[string]int{
		"GET /v1/catalog":                 http.StatusOK,
		"GET " + blob:                     http.StatusOK,
		"PUT " + blob:                     http.StatusMethodNotAllowed,
		"POST /v1/orders":                 http.StatusMethodNotAllowed,
		"GET /v1/handouts/w2/" + sum:      http.StatusForbidden,
		"GET /v1/handouts/_values/" + sum: http.StatusForbidden,
		"GET /v1/status":                  http.StatusForbidden,
	} {
		if err := w.askService(worker, "cp1", request, status); err != nil {
			w.Errorf("a worker's %s: %v; want %d", request, err, status)
		}
	}
	w.must(w.askService(w.admin(), "cp1", "GET /v1/catalog", http.StatusForbidden))
	w.refuses("cp1", "kubectl --as system:node:w1 --as-group system:nodes -n kube-system label configmap kubeferry a=b",
		"forbidden")

	w.Log("a pod has no certificate, and cannot reach the registry endpoint")
	err := w.askService(&tls.Config{MinVersion: tls.VersionTLS13}, "cp1", "GET /v1/catalog", http.StatusOK)
	w.contains(fmt.Sprint(err), "certificate required")
	w.runAlways("stranger", lab.WorkloadImage, "w1")
	const get = "kubectl exec stranger -- /workload get "
	w.refuses("cp1", get+"http://10.77.0.11:6445/v1/catalog", "400 Bad Request")
	w.refuses("cp1", get+"http://10.77.0.12:6446/v2/", "connection refused")
	w.sh("cp1", "kubectl delete pod stranger")
}

func removedNode(w *world) {
	removed := w.kubeletOf("w2")
	w.sh("cp1", "nodeinstall remove w2 --yes")
	for _, host := range []string{"cp1", "w1"} {
		w.eventually(host+" refusing w2", func() error {
			return w.askService(removed, host, "GET /v1/catalog", http.StatusForbidden)
		})
	}
	w.sh("w2", reset+"; ls -d /var/lib/kubeferry* /usr/local/bin/.k* 2>/dev/null | not grep .")
	w.Log("a fresh install ends the removal, even with no bundle")
	w.sh("w2", join("w2"))
	w.until("cp1", clusterStatus)
}
