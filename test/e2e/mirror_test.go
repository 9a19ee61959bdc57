//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"
)

const mirrorPassword = "pass: \"w0rd\" #1"

// siteMirror serves the upstream's registry to the hosts, behind a login, and is their proxy too.
// It returns the lines of a cluster file that lead there.
func (w *world) siteMirror() string {
	listener, err := w.lab.Listen("tcp", "10.77.0.1:0")
	w.must(err)
	upstream := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: w.up.Registry()})
	server := &http.Server{ReadHeaderTimeout: time.Minute}
	server.Handler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "puller" || password != mirrorPassword {
			rw.Header().Set("WWW-Authenticate", `Basic realm="site"`)
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		upstream.ServeHTTP(rw, r)
	})
	go func() { _ = server.Serve(listener) }()
	w.Cleanup(func() { _ = server.Close() })
	w.must(w.Write("harbor.txt", mirrorPassword+"\r\n"))
	const login = "username: puller, passwordFile: harbor.txt"
	return fmt.Sprintf(`registries:
  - {host: hub.example.com, mirrors: ["http://%[1]s/registry.example.com"], %[2]s}
  - {host: far.example.com, mirrors: ["http://beyond.example.com/v2/registry.example.com"], %[2]s}
proxy: {url: "http://%[1]s", noProxy: [10.77.0.1]}
`, listener.Addr(), login)
}

func (w *world) pullsFromSiteMirror(host string) {
	w.sh(host, "crictl pull hub.example.com/lab/workload:v1; crictl pull far.example.com/lab/workload:v1")
	const findLogin = "grep -e w0rd -e cHVsbGVy" // The second starts its base64.
	w.sh(host, "find /etc/containerd /etc/systemd -type f -perm /077 | xargs cat | not "+findLogin)
	w.sh(host, "nodeinstall support -o /root/support.tgz; tar -xOzf /root/support.tgz | not "+findLogin)
}
