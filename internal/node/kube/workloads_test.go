package kube

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeferry/kubeferry/internal/expect"
)

func withStatus(kind, status string) unstructured.Unstructured {
	text := fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: a, generation: 2}, status: %s}", kind, status)
	return *must(ParseYAML([]byte(text)))[0].Unstructured
}

func TestACustomResourceIsReadyByItsConditions(t *testing.T) {
	for status, want := range map[string]string{
		`{}`: "",
		`{observedGeneration: "2", conditions: {ready: false}}`:                             "",
		`{conditions: [{type: Ready, status: "True"}, {type: Available, status: "False"}]}`: "",
		`{conditions: [{type: Ready, status: "False", message: no issuer}]}`:                "is not Ready: no issuer",
		`{conditions: [{type: Available, status: Unknown, reason: Starting}]}`:              "is not Available: Starting",
		`{observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`:              "has not seen",
	} {
		err := conditionsProgress(withStatus("Cart", status))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", status, err, want)
		}
	}
}

func TestAFailedJobIsNotWaitedFor(t *testing.T) {
	err := workloadProgress(withStatus("Job", `{conditions: [{type: Failed, status: "True", message: too many tries}]}`))
	if !errors.Is(err, ErrFailed) || !strings.Contains(err.Error(), "too many tries") {
		t.Errorf("got %v, want a failure with its cause", err)
	}
	expect.Equal(t, "a running Job has failed", false, errors.Is(workloadProgress(withStatus("Job", "{}")), ErrFailed))
}
