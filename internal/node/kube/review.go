package kube

import (
	"cmp"
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Access is a user's request.
type Access struct {
	User    string
	Groups  []string
	Request authorizationv1.ResourceAttributes
}

// DeniedError says that an authorizer denies a request outright, whatever RBAC would allow.
type DeniedError struct {
	Access
	Reason string
}

func (d *DeniedError) Error() string {
	return fmt.Sprintf("%s may not %s %s: %s", d.User, d.Request.Verb, d.Request.Resource, d.Reason)
}

// Review asks the server's authorizers about a request, and fails with a DeniedError if one denies it.
// A request that none of them allows is no error, as its role binding may be yet to come.
func (c *Client) Review(ctx context.Context, a Access) error {
	review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               a.User,
		Groups:             append([]string{"system:authenticated"}, a.Groups...),
		ResourceAttributes: &a.Request,
	}}
	post := c.rest.Post().SetHeader("Content-Type", runtime.ContentTypeJSON)
	if err := do(ctx, post, "/apis/authorization.k8s.io/v1/subjectaccessreviews", review, &review); err != nil {
		return err
	}
	if status := review.Status; status.Denied {
		return &DeniedError{a, cmp.Or(status.EvaluationError, status.Reason, "an authorizer denies it")}
	}
	return nil
}
