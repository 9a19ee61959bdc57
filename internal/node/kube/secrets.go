package kube

import (
	"context"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const allSecrets = "/api/v1/secrets"

func secretPath(namespace, name string) string {
	return "/api/v1/namespaces/" + namespace + "/secrets/" + name
}

// SecretNames lists one page of all the secrets, without their values. The first page is "", and the last has no next.
func (c *Client) SecretNames(ctx context.Context, page string) (secrets []Ref, next string, err error) {
	var list metav1.PartialObjectMetadataList
	request := c.rest.Get().SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
	query := url.Values{"limit": {"500"}, "continue": {page}}
	err = do(ctx, request, allSecrets+"?"+query.Encode(), nil, &list)
	for _, item := range list.Items {
		secrets = append(secrets, Ref{APIVersion: "v1", Kind: "Secret", Namespace: item.Namespace, Name: item.Name})
	}
	return secrets, list.Continue, err
}

// RewriteSecret changes nothing in a secret. The API server stores it again if it
// was encrypted with another key than the current one. One that is not there is no error.
func (c *Client) RewriteSecret(ctx context.Context, r Ref) error {
	return ignoreNotFound(c.merge(ctx, secretPath(r.Namespace, r.Name), struct{}{}))
}

// TokenSecrets lists the secrets that hold a service account's long-lived token.
func (c *Client) TokenSecrets(ctx context.Context) ([]corev1.Secret, error) {
	var list corev1.SecretList
	query := url.Values{"fieldSelector": {"type=" + string(corev1.SecretTypeServiceAccountToken)}}
	err := c.Get(ctx, allSecrets+"?"+query.Encode(), &list)
	return list.Items, err
}

// DropToken has the controller manager put a new token in such a secret, unless that has changed since it was read.
func (c *Client) DropToken(ctx context.Context, s corev1.Secret) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
		Data struct {
			Token *string `json:"token"`
		} `json:"data"`
	}
	patch.Metadata.ResourceVersion = s.ResourceVersion
	return ignoreNotFound(c.merge(ctx, secretPath(s.Namespace, s.Name), patch))
}
