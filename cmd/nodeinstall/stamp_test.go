package main

import (
	"os"
	"testing"

	"github.com/kubeferry/kubeferry/internal/version"
)

// `bundle build` reads the stamp, so the linker must keep it. This test must not name it.
func TestTheProgramCarriesItsVersion(t *testing.T) {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	program, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got := version.Read(program); got != version.Number {
		t.Errorf("the stamp says %q, want %q", got, version.Number)
	}
}
