package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"nodeinstall": main}) }

// The scripts run only commands that leave this host alone. The lab tests the rest.
func TestScripts(t *testing.T) { testscript.Run(t, testscript.Params{Dir: "testdata"}) }

func TestEveryCommandHasAnExample(t *testing.T) {
	for queue := []*cobra.Command{root()}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		if cmd := queue[0]; cmd.Runnable() && !cmd.Hidden && cmd.Example == "" {
			t.Errorf("%s has none", cmd.CommandPath())
		}
	}
}
