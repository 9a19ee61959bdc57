package main

import (
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/pkg/node"
)

func TestNodesThatEndAlikeShareALine(t *testing.T) {
	var out strings.Builder
	nodes := []node.ClusterNodeResult{
		{Name: "cp1", Result: "failed", Error: "it crashed\ncorrect it"},
		{Name: "w1", Result: "not done"},
		{Name: "w2", Result: "not done"},
	}
	printClusterResult(&out, &node.ClusterResult{Operation: "cluster apply", State: "failed", Nodes: nodes})
	if want := "cp1: failed: it crashed\n  correct it\nw1, w2: not done\ncluster apply: failed\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestAnotherNodesStatusStaysText(t *testing.T) {
	var out strings.Builder
	printClusterStatus(&out, &node.ClusterStatus{Nodes: []node.ClusterNodeStatus{
		{Name: "e1", Status: &node.Status{Etcd: "v3.7.4", LastBackup: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}},
		{Name: "w1", Status: &node.Status{Kubernetes: "\x1b[2J\tv1", Health: []node.Change{{What: "one\ntwo\x07"}}}},
		{Name: "w2", Error: "it does not answer"},
	}})
	for _, want := range []string{"2026-01-02T03:04:05Z", "\tunhealthy\t", "w1: one; two\n", "w2: it does not answer\n"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q lacks %q", out.String(), want)
		}
	}
	if strings.ContainsAny(out.String(), "\x1b\x07") {
		t.Errorf("%q has control characters", out.String())
	}
}
