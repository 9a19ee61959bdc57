package plan

import (
	"encoding/json"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// The sample is a patch that release 0.1.0 made. It is never regenerated.
const releasedPatch = "../../../../testdata/formats/cluster-v1/marks.json"

// markedNode has the label tier and the taint core from release 0.1.0, and a taint of someone else's.
func markedNode() corev1.Node {
	node := fromJSON[corev1.Node](must(os.ReadFile(releasedPatch)))
	node.ResourceVersion = "7"
	node.Labels["theirs"] = "x"
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "theirs", Effect: "NoExecute"})
	return node
}

var releasedLabels = managedLabels{3, map[string]string{"tier": "core"}, []string{"core=yes:NoExecute"}}

func TestANodeIsLabelledAsTheReleaseDid(t *testing.T) {
	p, _ := releasedLabels.patch(corev1.Node{})
	wantEqual(t, "patch", string(must(os.ReadFile(releasedPatch))), string(must(json.Marshal(p))))
	_, needed := releasedLabels.patch(markedNode())
	wantEqual(t, "it is labelled again", false, needed)
}

func TestManagedLabelsLeaveOthersAlone(t *testing.T) {
	p, needed := managedLabels{4, map[string]string{"new": "y"}, []string{"new=y:NoSchedule"}}.patch(markedNode())
	if !needed {
		t.Fatal("a newer kit changes nothing")
	}
	wantEqual(t, "labels", map[string]*string{"tier": nil, "new": new("y"), ManagedLabel: new("true")}, p.Metadata.Labels)
	taints := []corev1.Taint{{Key: "theirs", Effect: "NoExecute"}, {Key: "new", Value: "y", Effect: "NoSchedule"}}
	wantEqual(t, "taints", taints, *p.Spec.Taints)
	wantEqual(t, "the version that the taints were read at", "7", p.Metadata.ResourceVersion)
}

func TestAnOlderKitChangesNoLabel(t *testing.T) {
	_, needed := managedLabels{Generation: 2}.patch(markedNode())
	wantEqual(t, "needed", false, needed)
}
