package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"reflect"
	"strings"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubeferry/kubeferry/internal/memo"
)

// Object is a Kubernetes object of any kind.
type Object struct {
	*unstructured.Unstructured
	// fallback is the namespace to use if the kind has one and the object names none.
	fallback string
	// manager owns the fields that it sets. Add-ons that share a namespace must not strip each other's labels from it.
	manager string
}

func (o Object) String() string { return o.GetKind() + " " + o.GetName() }

// PodTemplate returns a workload's.
func (o Object) PodTemplate() (template corev1.PodTemplateSpec, has bool) {
	fields, has, _ := unstructured.NestedMap(o.Object, "spec", "template")
	return template, has && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &template) == nil
}

// stamp is the annotation that holds the digest of the object as its manager last applied it.
func (o Object) stamp() string { return Stamp(o.manager) }

// StampPrefix starts the name of every manager's stamp.
const StampPrefix = "kubeferry.io/applied-"

// Stamp returns the name of the annotation that a manager's objects have.
func Stamp(manager string) string { return StampPrefix + digest.FromString(manager).Encoded()[:8] }

// Manager returns the name under which an add-on's objects are applied.
func Manager(addon string) string { return "kubeferry-" + addon }

// Ref names the object.
func (o Object) Ref() Ref {
	return Ref{o.GetAPIVersion(), o.GetKind(), cmp.Or(o.GetNamespace(), o.fallback, "default"), o.GetName()}
}

// ParseYAML reads a stream of documents.
func ParseYAML(data []byte) ([]Object, error) {
	documents, err := splitYAML(string(data))
	if err != nil {
		return nil, err
	}
	return parse(documents, "", "kubeferry")
}

var splitYAML = memo.Func(func(text string) ([]json.RawMessage, error) {
	var documents []json.RawMessage
	for dec := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var document json.RawMessage
		if err := dec.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
})

// ParseList reads a JSON array of objects, with a default namespace, that belong to an add-on.
func ParseList(data []byte, namespace, addon string) ([]Object, error) {
	var documents []json.RawMessage
	if err := json.Unmarshal(data, &documents); err != nil {
		return nil, err
	}
	return parse(documents, namespace, Manager(addon))
}

func parse(documents []json.RawMessage, namespace, manager string) ([]Object, error) {
	var objects []Object
	for _, document := range documents {
		o := Object{&unstructured.Unstructured{}, namespace, manager}
		if err := o.UnmarshalJSON(document); err != nil {
			return nil, err
		}
		meta := metav1.ObjectMeta{Annotations: o.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&meta, o.stamp(), digest.FromBytes(document).String())
		o.SetAnnotations(meta.Annotations)
		objects = append(objects, o)
	}
	return objects, nil
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Differs says how the cluster's object is not this version of it, or returns "".
// An error means that the cluster could not be asked.
func (c *Client) Differs(ctx context.Context, o Object) (string, error) {
	var live metav1.PartialObjectMetadata
	uri, err := c.locate(ctx, o.Ref())
	if err == nil {
		err = c.Get(ctx, uri, &live)
	}
	switch {
	case apierrors.IsNotFound(err) || errors.Is(err, errNoKind):
		return o.String() + " is missing", nil
	case err != nil:
		return "", err
	case live.Annotations[o.stamp()] != o.GetAnnotations()[o.stamp()]:
		return o.String() + " differs", nil
	}
	return "", nil
}

// Edited reports whether applying a workload would change its pods, as it does
// after `kubectl set image`. The server works that out, so its defaults do not count.
func (c *Client) Edited(ctx context.Context, o Object) (bool, error) {
	if _, hasPods, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "template"); !hasPods {
		return false, nil
	}
	uri, err := c.locate(ctx, o.Ref())
	if err != nil {
		return false, err
	}
	var live, applied struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	if err := c.Get(ctx, uri, &live); err != nil {
		return false, err
	}
	query := "?dryRun=All&force=true&fieldManager=" + url.QueryEscape(o.manager)
	if err := do(ctx, c.rest.Patch(types.ApplyPatchType), uri+query, o.Object, &applied); err != nil {
		return false, err
	}
	return !reflect.DeepEqual(live, applied), nil
}

// Apply applies an object on the server side, taking over the fields that it sets.
func (c *Client) Apply(ctx context.Context, o Object) error {
	uri, err := c.locate(ctx, o.Ref())
	if err == nil {
		err = do(ctx, c.rest.Patch(types.ApplyPatchType), uri+"?force=true&fieldManager="+url.QueryEscape(o.manager), o.Object, nil)
	}
	if apierrors.IsInvalid(err) && o.GetKind() == "Job" && strings.Contains(err.Error(), "immutable") {
		// A changed Job is a new run.
		return errors.Join(fmt.Errorf("%s is being replaced", o), c.Delete(ctx, uri+"?propagationPolicy=Background"))
	}
	if err != nil {
		return fmt.Errorf("apply %s: %w", o, err)
	}
	return nil
}

// Rejected reports whether the server found an object itself wrong, so that trying again cannot help.
func Rejected(err error) bool {
	// Another control plane may be creating the same Service, and hold its address or port.
	return (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)) && !strings.Contains(err.Error(), "already allocated")
}
