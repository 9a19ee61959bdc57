package main

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"bundle": main}) }

type upstreamKey struct{}

// Each script has an upstream of its own, which $MIRROR leads to, and which is
// a registry at $HOST. $PROXY tunnels every name to a TLS server with the same
// content, whose CA is in ca.pem.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			up, secure := upstreamtest.New(t), upstreamtest.NewTLS(t)
			up.Image("registry.example.com/app:1", "")
			up.Image("registry.example.com/app:2", "")
			secure.Image("app:1", "")
			proxy := httptest.NewServer(tunnel(secure.Host()))
			env.Defer(proxy.Close)
			env.Values[upstreamKey{}] = up
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("HOST", up.Host())
			env.Setenv("MIRROR", "--mirror=registry.example.com="+up.Host()+"/registry.example.com")
			env.Setenv("PROXY", proxy.URL)
			return os.WriteFile(filepath.Join(env.WorkDir, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o644)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// retag IMAGE gives a tag other content.
			"retag": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Value(upstreamKey{}).(*upstreamtest.Server).Image(args[0], "moved")
			},
			// status CODE COMMAND... requires an exit code.
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				err := ts.Exec(args[1], args[2:]...)
				if exit, ok := err.(interface{ ExitCode() int }); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("got %v, want exit status %s", err, args[0])
				}
			},
		},
	})
}

func tunnel(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		server, err := net.Dial("tcp", address)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}
}

func TestEveryCommandHasExamples(t *testing.T) {
	cmd := root()
	for _, c := range append(cmd.Commands(), cmd) {
		if c.Example == "" || c.Short == "" {
			t.Errorf("%s lacks a summary or an example", c.Name())
		}
	}
}
