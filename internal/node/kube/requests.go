package kube

import (
	"context"
	"net/url"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
)

const signingRequests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"

func ofServingSigner() url.Values {
	return url.Values{"fieldSelector": {"spec.signerName=" + certificatesv1.KubeletServingSignerName}}
}

// ServingRequests lists the requests for a kubelet's serving certificate that nobody has decided on.
func (c *Client) ServingRequests(ctx context.Context) ([]certificatesv1.CertificateSigningRequest, error) {
	var list certificatesv1.CertificateSigningRequestList
	err := c.Get(ctx, signingRequests+"?"+ofServingSigner().Encode(), &list)
	decided := func(r certificatesv1.CertificateSigningRequest) bool { return len(r.Status.Conditions) > 0 }
	return slices.DeleteFunc(list.Items, decided), err
}

// WatchServingRequests returns a channel that is closed when such a request changes, or the watch ends.
func (c *Client) WatchServingRequests(ctx context.Context) (<-chan struct{}, error) {
	return c.watch(ctx, signingRequests, ofServingSigner())
}

// Approve lets the controller manager sign a request. It fails if that has changed since it was read.
func (c *Client) Approve(ctx context.Context, request certificatesv1.CertificateSigningRequest, message string) error {
	request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
		Type:    certificatesv1.CertificateApproved,
		Status:  corev1.ConditionTrue,
		Reason:  "KubeferryApproved",
		Message: message,
	}}
	return c.Update(ctx, signingRequests+"/"+url.PathEscape(request.Name)+"/approval", request)
}
