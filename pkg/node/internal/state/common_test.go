package state

import (
	"encoding/json"
	"flag"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fromJSON[T any](data []byte) (value T) {
	must(0, json.Unmarshal(data, &value))
	return value
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can still choose another.
	_ = flag.Set("rapid.checks", "1000")
	m.Run()
}
