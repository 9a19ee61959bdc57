package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/certs"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
)

// approveRequests lets kubelets renew their serving certificates. It denies no
// request, as a control plane with a newer kit, or the site's own approver, may know better.
func (a *agent) approveRequests(ctx context.Context, api kube.API, members membership.Members) error {
	requests, err := api.ServingRequests(ctx)
	if err != nil {
		return err
	}
	for _, request := range requests {
		name, isNode := strings.CutPrefix(request.Spec.Username, "system:node:")
		if !isNode {
			continue
		}
		object, err := api.Node(ctx, name)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		refusal := judgeRequest(a.s.Own.Kit, members, request, name, object.Annotations[record.SeedAnnotation])
		if refusal != nil {
			a.logRefusal(request, refusal)
			continue
		}
		err = api.Approve(ctx, request, "It has only the name and the address that cluster.yaml gives the node.")
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) { // Another control plane was first.
			return err
		}
	}
	return nil
}

func (a *agent) logRefusal(request certificatesv1.CertificateSigningRequest, refusal error) {
	if user := request.Spec.Username; !a.refused[user] {
		a.refused[user] = true
		a.s.Out.Linef("not approving the certificate request %q of %q: %v", request.Name, user, refusal)
	}
}

// judgeRequest takes a node's address from the newest cluster file that it has proof of, and never from the Node.
func judgeRequest(
	k *kit.Kit, members membership.Members, request certificatesv1.CertificateSigningRequest, name, seed string,
) error {
	if members.RemovedAt(name) > 0 {
		return errors.New("the node was removed from the cluster")
	}
	nodes := members.Over(k).Nodes
	n := cluster.Node{Name: name}
	if i := slices.IndexFunc(nodes, membership.Named(name)); i >= 0 {
		n = nodes[i]
	}
	// Every node knows the servers as they are now, and no worker may pass for one.
	newer := k.NewerAddress(name, []byte(seed))
	isServers := slices.ContainsFunc(members.Servers, func(server cluster.Node) bool { return server.Address == newer })
	if newer != "" && !isServers && !members.Lists(name) {
		n.Address = newer
	}
	if n.Address == "" {
		return errors.New("this control plane's kit does not list the node, and the node has shown no newer kit")
	}
	return certs.CheckServingRequest(request.Spec, n)
}
