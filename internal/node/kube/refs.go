package kube

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Ref names an object. Its namespace counts only if its kind has namespaces.
type Ref struct {
	APIVersion, Kind, Namespace, Name string
}

// Kind is one that the cluster serves.
type Kind struct {
	APIVersion string
	metav1.APIResource
}

var errNoKind = errors.New("the cluster has no kind")

func apiPath(apiVersion string) string {
	if strings.Contains(apiVersion, "/") {
		return "/apis/" + apiVersion
	}
	return "/api/" + apiVersion
}

// locate finds an object's path or, with no name, that of its list. It asks the
// server again for a kind that it has not seen, since a CRD may just have added it.
func (c *Client) locate(ctx context.Context, r Ref) (string, error) {
	base := apiPath(r.APIVersion)
	c.mu.Lock()
	defer c.mu.Unlock()
	for fresh := false; ; fresh = true {
		for _, resource := range c.resources[base] {
			if resource.Kind != r.Kind || strings.Contains(resource.Name, "/") {
				continue
			}
			if resource.Namespaced && r.Namespace != "" {
				base = path.Join(base, "namespaces", r.Namespace)
			}
			return path.Join(base, resource.Name, url.PathEscape(r.Name)), nil
		}
		if fresh {
			return "", fmt.Errorf("%w %s in %s", errNoKind, r.Kind, r.APIVersion)
		}
		var list metav1.APIResourceList
		if err := ignoreNotFound(c.Get(ctx, base, &list)); err != nil {
			return "", err
		}
		c.resources[base] = list.APIResources
	}
}

// served returns the object's name in a version that the cluster serves, as it may have been applied years ago.
func (c *Client) served(ctx context.Context, r Ref) (_ Ref, uri string, err error) {
	uri, err = c.locate(ctx, r)
	if !errors.Is(err, errNoKind) || !strings.Contains(r.APIVersion, "/") {
		return r, uri, err
	}
	var group metav1.APIGroup
	if err := ignoreNotFound(c.Get(ctx, path.Dir(apiPath(r.APIVersion)), &group)); err != nil {
		return r, "", err
	}
	for _, version := range group.Versions {
		r.APIVersion = version.GroupVersion
		if uri, err = c.locate(ctx, r); !errors.Is(err, errNoKind) {
			break
		}
	}
	return r, uri, err
}

// hasStatus reports whether a kind that has been located has the subresource.
func (c *Client) hasStatus(r Ref) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.resources[apiPath(r.APIVersion)], func(resource metav1.APIResource) bool {
		return resource.Kind == r.Kind && strings.HasSuffix(resource.Name, "/status")
	})
}

func (c *Client) read(ctx context.Context, r Ref, out any) error {
	_, uri, err := c.served(ctx, r)
	if err != nil {
		return err
	}
	return c.Get(ctx, uri, out)
}

func isGone(err error) bool { return apierrors.IsNotFound(err) || errors.Is(err, errNoKind) }

// Metadata returns nil for an object that does not exist.
func (c *Client) Metadata(ctx context.Context, r Ref) (*metav1.ObjectMeta, error) {
	var live metav1.PartialObjectMetadata
	err := c.read(ctx, r, &live)
	if isGone(err) {
		return nil, nil
	}
	return &live.ObjectMeta, err
}

// List returns the objects of a kind that match a label selector: those in its namespace, or in all if it has none.
func (c *Client) List(ctx context.Context, kind Ref, selector string) (all []metav1.ObjectMeta, _ error) {
	uri, err := c.locate(ctx, kind)
	if err != nil {
		return nil, err
	}
	var list metav1.PartialObjectMetadataList
	request := c.rest.Get().SetHeader("Accept",
		"application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json")
	err = do(ctx, request, uri+"?labelSelector="+url.QueryEscape(selector), nil, &list)
	for _, item := range list.Items {
		all = append(all, item.ObjectMeta)
	}
	return all, err
}

// Remove starts to delete an object and what it owns. One that is not there is no error.
func (c *Client) Remove(ctx context.Context, r Ref) error {
	_, uri, err := c.served(ctx, r)
	if err == nil {
		err = c.Delete(ctx, uri+"?propagationPolicy=Background")
	}
	if err != nil && !isGone(err) {
		return fmt.Errorf("delete %s %s: %w", r.Kind, r.Name, err)
	}
	return nil
}

// Yield has a manager give up an object. The fields that no other manager has set are removed.
// marks are the annotations, beside its stamp, that say that the object is its own.
func (c *Client) Yield(ctx context.Context, r Ref, manager string, marks ...string) error {
	live, err := c.Metadata(ctx, r)
	if live == nil || err != nil {
		return err
	}
	if !slices.ContainsFunc(live.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == manager }) {
		return nil
	}
	r, uri, err := c.served(ctx, r)
	if err != nil {
		return err
	}
	// The UID keeps this from creating an object that has just been deleted.
	nothing := metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: r.APIVersion, Kind: r.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: r.Name, UID: live.UID},
	}
	err = do(ctx, c.rest.Patch(types.ApplyPatchType), uri+"?fieldManager="+url.QueryEscape(manager), nothing, nil)
	if !apierrors.IsInvalid(err) {
		return err
	}
	// It cannot do without those fields, and loses only the annotations that say whose it is.
	var unmarked struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	unmarked.Metadata.Annotations = map[string]*string{Stamp(manager): nil}
	for _, mark := range marks {
		unmarked.Metadata.Annotations[mark] = nil
	}
	return c.merge(ctx, uri, unmarked)
}

// Kinds lists all that the cluster serves. If some API does not answer, it returns the rest and an error.
func (c *Client) Kinds(ctx context.Context) (kinds []Kind, _ error) {
	var groups metav1.APIGroupList
	if err := c.Get(ctx, "/apis", &groups); err != nil {
		return nil, err
	}
	versions := []string{"v1"}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			versions = append(versions, version.GroupVersion)
		}
	}
	var errs []error
	for _, version := range versions {
		var list metav1.APIResourceList
		if err := ignoreNotFound(c.Get(ctx, apiPath(version), &list)); err != nil {
			errs = append(errs, fmt.Errorf("read API %s: %w", version, err))
		}
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				kinds = append(kinds, Kind{version, resource})
			}
		}
	}
	return kinds, errors.Join(errs...)
}
