package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// workload has the fields in which the kinds that take time report progress.
type workload struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Replicas       int
		UpdateStrategy struct {
			Type          string
			RollingUpdate struct{ Partition int }
		}
	}
	Status struct {
		ObservedGeneration                                              int64
		Replicas, UpdatedReplicas, AvailableReplicas                    int
		DesiredNumberScheduled, UpdatedNumberScheduled, NumberAvailable int
		Conditions                                                      []metav1.Condition
	}
}

func (w workload) is(condition string) bool {
	return meta.IsStatusConditionTrue(w.Status.Conditions, condition)
}

func (w workload) progress(kind string) error {
	s := w.Status
	want, updated, available := w.Spec.Replicas, s.UpdatedReplicas, s.AvailableReplicas-max(0, s.Replicas-w.Spec.Replicas)
	switch kind {
	case "CustomResourceDefinition", "Job":
		if w.is("Established") || w.is("Complete") {
			return nil
		}
		if failed := meta.FindStatusCondition(s.Conditions, "Failed"); w.is("Failed") {
			return fmt.Errorf("%w: %s", ErrFailed, failed.Message)
		}
		return fmt.Errorf("has not finished")
	case "DaemonSet":
		want, updated, available = s.DesiredNumberScheduled, s.UpdatedNumberScheduled, s.NumberAvailable
	}
	if w.Spec.UpdateStrategy.Type == "OnDelete" {
		updated = want
	}
	heldBack := w.Spec.UpdateStrategy.RollingUpdate.Partition // A StatefulSet updates no pod below it.
	if s.ObservedGeneration < w.Metadata.Generation || updated < want-heldBack || available < want {
		return fmt.Errorf("has %d of %d pods updated and %d available", updated, want, max(0, available))
	}
	return nil
}

// ErrFailed says that a Job or a Pod has ended badly, so that waiting will not help.
var ErrFailed = errors.New("has failed")

// ErrNoStatus says that no controller has reported on a custom resource. One may never do so.
var ErrNoStatus = errors.New("has no status yet")

// NoWait is the annotation that, with the value "false", makes an object count as ready.
const NoWait = "kubeferry.io/wait"

// Settled says what an applied object has yet to do.
func (c *Client) Settled(ctx context.Context, r Ref) error {
	kind := schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
	isWorkload := slices.Contains([]string{
		"Deployment.apps", "DaemonSet.apps", "StatefulSet.apps", "Job.batch", "CustomResourceDefinition.apiextensions.k8s.io",
	}, kind.String())
	isCustom := strings.Contains(kind.Group, ".") && !scheme.Scheme.IsGroupRegistered(kind.Group)
	if !isWorkload && !isCustom && kind.String() != "Pod" {
		return nil
	}
	var live unstructured.Unstructured
	err := c.read(ctx, r, &live)
	switch {
	case err != nil && (r.Kind == "Job" || r.Kind == "Pod"):
		err = ignoreNotFound(err) // It may remove itself when done.
	case err != nil || live.GetAnnotations()[NoWait] == "false":
	case isWorkload:
		err = workloadProgress(live)
	case kind.String() == "Pod":
		err = podProgress(live)
	case live.Object["status"] == nil && c.hasStatus(r):
		err = ErrNoStatus
	default:
		err = conditionsProgress(live)
	}
	if err != nil {
		return fmt.Errorf("%s %s %w", r.Kind, r.Name, err)
	}
	return nil
}

func workloadProgress(live unstructured.Unstructured) error {
	data, err := live.MarshalJSON()
	if err != nil {
		return err
	}
	var w workload
	if err := json.Unmarshal(data, &w); err != nil {
		return err
	}
	return w.progress(live.GetKind())
}

func podProgress(live unstructured.Unstructured) error {
	switch phase, _, _ := unstructured.NestedString(live.Object, "status", "phase"); corev1.PodPhase(phase) {
	case corev1.PodSucceeded:
		return nil
	case corev1.PodFailed:
		return ErrFailed
	case corev1.PodRunning:
		return conditionsProgress(live)
	default:
		return errors.New("has not started")
	}
}

// conditionsProgress reads the conventions that operators share. It takes no field's type for granted.
func conditionsProgress(live unstructured.Unstructured) error {
	observed, has, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	if has && observed > 0 && observed < live.GetGeneration() {
		return errors.New("has a change that its controller has not seen")
	}
	conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
	for _, name := range []string{"Ready", "Available"} {
		for _, condition := range conditions {
			fields, _ := condition.(map[string]any)
			if fields["type"] != name {
				continue
			}
			if status := fmt.Sprint(fields["status"]); strings.EqualFold(status, "true") {
				return nil
			}
			message, _ := fields["message"].(string)
			reason, _ := fields["reason"].(string)
			return fmt.Errorf("is not %s: %s", name, cmp.Or(message, reason, "it gives no reason"))
		}
	}
	return nil
}
