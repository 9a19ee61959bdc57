package etcdops

import (
	"flag"
	"testing"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can still choose another.
	_ = flag.Set("rapid.checks", "1000")
	m.Run()
}
