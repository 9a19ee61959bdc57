package kube

import (
	"encoding/json"
	"testing"
)

func TestProgress(t *testing.T) {
	const partitioned = `{"spec":{"replicas":3,"updateStrategy":{"rollingUpdate":{"partition":2}}},` +
		`"status":{"replicas":3,"availableReplicas":3,`
	for _, c := range []struct {
		kind, object string
		done         bool
	}{
		{"Deployment", `{"spec":{"replicas":2},"status":{"replicas":2,"updatedReplicas":2,"availableReplicas":2}}`, true},
		{"Deployment", `{"spec":{"replicas":1},"status":{"replicas":2,"updatedReplicas":1,"availableReplicas":1}}`, false}, // Only the old pod serves.
		{"Deployment", `{"metadata":{"generation":2},"spec":{"replicas":1},"status":{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"availableReplicas":1}}`, false},
		{"DaemonSet", `{"status":{"desiredNumberScheduled":3,"updatedNumberScheduled":2,"numberAvailable":3}}`, false},
		{"StatefulSet", `{"spec":{"replicas":1,"updateStrategy":{"type":"OnDelete"}},"status":{"replicas":1,"availableReplicas":1}}`, true},
		{"StatefulSet", partitioned + `"updatedReplicas":1}}`, true},
		{"StatefulSet", partitioned + `"updatedReplicas":0}}`, false},
		{"Job", `{"status":{"conditions":[{"type":"Failed","status":"True"}]}}`, false},
		{"CustomResourceDefinition", `{"status":{"conditions":[{"type":"Established","status":"True"}]}}`, true},
	} {
		var w workload
		if err := json.Unmarshal([]byte(c.object), &w); err != nil {
			t.Fatal(err)
		}
		if err := w.progress(c.kind); (err == nil) != c.done {
			t.Errorf("%s %s: got %v", c.kind, c.object, err)
		}
	}
}
