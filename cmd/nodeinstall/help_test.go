package main

import (
	"testing"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/node/manual"
)

func TestEveryCommandHasATopic(t *testing.T) {
	for queue := []*cobra.Command{root()}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		cmd := queue[0]
		if !cmd.Runnable() || cmd.Hidden || cmd.Name() == "help" {
			continue
		}
		if topic, _ := manual.Find(topicOf(cmd)); topic.Name == "" || topic.Name != topicOf(cmd) {
			t.Errorf("%s names the topic %q, which the manual lacks", cmd.CommandPath(), topicOf(cmd))
		}
	}
}
