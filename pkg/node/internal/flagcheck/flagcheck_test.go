package flagcheck

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

func TestAComplaintIsTheLineAboutTheFlag(t *testing.T) {
	usage := strings.Repeat("      --some-flag string   what it does\n", 40)
	for _, c := range []struct{ stderr, want string }{
		{usage + "Error: unknown flag: --event-tll\n", "unknown flag: --event-tll"},
		{`"command failed" err="failed to parse kubelet flag: unknown flag: --max-pod"`, "unknown flag: --max-pod"},
		{"flag provided but not defined: -quota\nUsage:\n" + usage, "flag provided but not defined: -quota"},
		{`Error: invalid argument "x" for "--event-ttl" flag` + "\n" + usage, `invalid argument "x" for "--event-ttl" flag`},
		{`invalid value "x" for flag -snapshot-count` + "\n" + usage, `invalid value "x" for flag -snapshot-count`},
		{`invalid boolean value "x" for -auto-tls` + "\n" + usage, `invalid boolean value "x" for -auto-tls`},
		{usage + "one\ntwo\nthree\n", "one\ntwo\nthree"},
		{"", "exit status 2"},
	} {
		failure := &command.Error{Stderr: c.stderr, Cause: errors.New("exit status 2")}
		expect.Equal(t, "complaint", c.want, complaint(fmt.Errorf("run: %w", failure)))
	}
	expect.Equal(t, "complaint", "no such image", complaint(errors.New("no such image")))
}

// stubRuntime runs an API server that knows --event-ttl.
type stubRuntime struct {
	host.Runtime
	err error
}

func (r stubRuntime) RunOnce(_ context.Context, _ string, args []string) error {
	for _, arg := range args[1:] {
		if arg != "--help" && !strings.HasPrefix(arg, "--event-ttl=") {
			return &command.Error{Stderr: "Error: unknown flag: " + arg, Cause: errors.New("exit status 1")}
		}
	}
	return r.err
}

func checkAPIFlag(t *testing.T, runtime stubRuntime, flag string) (output string, err error) {
	t.Helper()
	var out strings.Builder
	s := session.Blank(host.Host{Runtime: runtime}, session.Options{Progress: &out})
	flags := component.Flags{Section: "api", Args: cluster.Args{flag: "2h"}, InImage: true, Exit: "--help"}
	err = Check(t.Context(), s, state.Parts{}, component.Component{Name: "kube-apiserver", Flags: flags})
	return out.String(), err
}

func TestAMistypedFlagIsRefused(t *testing.T) {
	_, err := checkAPIFlag(t, stubRuntime{}, "event-ttl")
	expect.Error(t, err, "")
	_, err = checkAPIFlag(t, stubRuntime{}, "event-tll")
	expect.Error(t, err, "api.extraArgs")
	expect.Error(t, err, "unknown flag: --event-tll=2h\n"+rollout.CorrectTheKit)
}

func TestAProgramThatCannotRunIsNotBlamedOnItsFlags(t *testing.T) {
	output, err := checkAPIFlag(t, stubRuntime{err: errors.New("containerd is down")}, "event-ttl")
	expect.Error(t, err, "")
	if !strings.Contains(output, "api.extraArgs could not be checked") {
		t.Errorf("it printed %q", output)
	}
}
