package fake

import (
	"context"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
)

// RequestCertificate files a request for a kubelet's serving certificate.
func (w *World) RequestCertificate(request certificatesv1.CertificateSigningRequest) error {
	w.hasRequests.Store(true)
	return w.asUser(func(e *etcdServer) error {
		return e.write(func(s *etcdState) { s.api.requests = append(slices.Clip(s.api.requests), request) })
	})
}

// PendingRequests lists the names of those that have not been approved.
func (w *World) PendingRequests() (names []string) {
	_ = w.asUser(func(e *etcdServer) error {
		for _, request := range e.state.api.requests {
			names = append(names, request.Name)
		}
		return nil
	})
	return names
}

// ServingRequests spares the call where there can be none, as every round of an agent makes it.
func (c apiClient) ServingRequests(ctx context.Context) (all []certificatesv1.CertificateSigningRequest, err error) {
	if !c.world.hasRequests.Load() {
		return nil, nil
	}
	err = c.request(ctx, admin, func(e *etcdServer) error {
		all = slices.Clone(e.state.api.requests)
		return nil
	})
	return all, err
}

// Approve forgets the request, as the model signs nothing.
func (c apiClient) Approve(ctx context.Context, request certificatesv1.CertificateSigningRequest, _ string) error {
	same := func(other certificatesv1.CertificateSigningRequest) bool { return other.Name == request.Name }
	return c.change(ctx, admin, func(e *etcdServer) error {
		return e.write(func(s *etcdState) { s.api.requests = slices.DeleteFunc(slices.Clone(s.api.requests), same) })
	})
}
