package step

import (
	"errors"
	"fmt"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
)

var errDown = errors.New("cp2 is down")

func TestAFindingKeepsItsAdviceApart(t *testing.T) {
	advised := Advise(errDown, "start %s", "cp2")
	for name, c := range map[string]struct {
		err  error
		want Change
	}{
		"plain":   {errDown, Change{What: "cp2 is down"}},
		"advised": {advised, Change{What: "cp2 is down", Next: "start cp2"}},
		"wrapped": {fmt.Errorf("etcd: %w", Fatal(advised)), Change{What: "etcd: cp2 is down", Next: "start cp2"}},
		"unknown": {Unknown(advised), Change{What: "cp2 is down", Next: "start cp2", Unknown: true}},
	} {
		expect.Equal(t, name, c.want, ChangeOf(c.err))
		expect.Equal(t, name+" keeps its cause", true, errors.Is(c.err, errDown))
	}
}

func TestNoErrorStaysNoError(t *testing.T) {
	expect.Error(t, Unknown(nil), "")
	expect.Error(t, Err(nil), "")
}

func TestFindingsBecomeOneError(t *testing.T) {
	err := Err([]Change{
		{What: "cp1 is 100% full", Next: "free 10% of it"},
		{What: "cp2 is down"},
		{What: "cp3 is full", Next: "free 10% of it"},
	})
	expect.Equal(t, "text", "cp1 is 100% full\ncp2 is down\ncp3 is full\nfree 10% of it", fmt.Sprint(err))
}
