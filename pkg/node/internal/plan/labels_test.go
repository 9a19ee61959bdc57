package plan

import (
	"encoding/json"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/expect"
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
	expect.Equal(t, "patch", string(must(os.ReadFile(releasedPatch))), string(must(json.Marshal(p))))
	_, needed := releasedLabels.patch(markedNode())
	expect.Equal(t, "it is labelled again", false, needed)
}

func TestManagedLabelsLeaveOthersAlone(t *testing.T) {
	p, needed := managedLabels{4, map[string]string{"new": "y"}, []string{"new=y:NoSchedule"}}.patch(markedNode())
	if !needed {
		t.Fatal("a newer kit changes nothing")
	}
	labels := map[string]*string{"tier": nil, "new": new("y"), ManagedLabel: new("true")}
	expect.Equal(t, "labels", labels, p.Metadata.Labels)
	taints := []corev1.Taint{{Key: "theirs", Effect: "NoExecute"}, {Key: "new", Value: "y", Effect: "NoSchedule"}}
	expect.Equal(t, "taints", taints, *p.Spec.Taints)
	expect.Equal(t, "the version that the taints were read at", "7", p.Metadata.ResourceVersion)
}

func TestAnOlderKitChangesNoLabel(t *testing.T) {
	_, needed := managedLabels{Generation: 2}.patch(markedNode())
	expect.Equal(t, "needed", false, needed)
}
