package health

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/internal/expect"
)

func TestOnlyAPolicyThatLetsTheProbesOutSpoilsTheTest(t *testing.T) {
	var pod corev1.Pod
	pod.Namespace = "kube-system"
	pod.Labels = map[string]string{checkLabel: "run"}
	const system = "metadata: {name: open, namespace: kube-system}\nspec: "
	for text, want := range map[string]string{
		system + "{policyTypes: [Egress], egress: [{}]}":                                     "open",
		system + "{policyTypes: [Egress]}":                                                   "",
		system + "{policyTypes: [Ingress], egress: [{}]}":                                    "",
		system + "{policyTypes: [Egress], egress: [{}], podSelector: {matchLabels: {a: b}}}": "",
		"metadata: {name: open, namespace: a}\nspec: {policyTypes: [Egress], egress: [{}]}":  "",
	} {
		var p networkingv1.NetworkPolicy
		must(0, yaml.UnmarshalStrict([]byte(text), &p))
		expect.Equal(t, text, want, opensEgress([]networkingv1.NetworkPolicy{p}, pod))
	}
}
