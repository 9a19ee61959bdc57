package readiness

import (
	"strings"
	"testing"
)

func TestACrashLogStartsWithThePanic(t *testing.T) {
	trace := strings.Repeat("main.apply()\n\tapply.go:29\n", 20)
	for log, first := range map[string]string{
		"started\npanic: old\n" + trace + "panic: bad entry\n\tpanic: job failed\n" + trace: "panic: bad entry",
		"2026-01-01T00:00:00Z stderr F fatal error: out of memory\n" + trace:                "2026-01-01",
		"started\npanic: near the end\n":                                                    "started",
		"no panic: only a trace\n" + trace:                                                  "main.apply()",
	} {
		if got := crashLog(log); !strings.HasPrefix(got, first) {
			t.Errorf("want %q first, got:\n%s", first, got)
		}
	}
}

func TestEtcdsLogIsShownInWords(t *testing.T) {
	log := `{"level":"info","ts":"2026-01-01T00:00:00Z","msg":"starting"}
{"level":"fatal","caller":"etcd.go:204","msg":"discovery failed","error":"wal: crc mismatch","stacktrace":"main"}
{"level":"cut sho`
	const want = "info: starting\nfatal: discovery failed: wal: crc mismatch\n" + `{"level":"cut sho`
	if got := crashLog(log); got != want {
		t.Errorf("got:\n%s", got)
	}
}
