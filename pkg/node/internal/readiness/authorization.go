package readiness

import (
	"context"
	"errors"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// lockoutLimit is how long a webhook may take to come up, before a wait gives its API server up.
const lockoutLimit = 30 * time.Second

const fixAuthorization = "start the webhook that api.authorization names, or correct that file, " +
	"run `nodeinstall site create`, and run `nodeinstall up --kit KITS` on the control planes"

// vitalAccess is a request of each identity that a cluster cannot do without.
func vitalAccess(node string) []kube.Access {
	type request = authorizationv1.ResourceAttributes
	const system = "kube-system"
	lease := func(name string) request {
		return request{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: system, Name: name}
	}
	account := func(name string, r request) kube.Access {
		groups := []string{"system:serviceaccounts", "system:serviceaccounts:" + system}
		return kube.Access{User: "system:serviceaccount:" + system + ":" + name, Groups: groups, Request: r}
	}
	admin := kit.AdminRequest()
	return []kube.Access{
		{User: admin.Name, Groups: admin.Groups, Request: request{Verb: "list", Resource: "nodes"}},
		{User: "system:" + config.Scheduler, Request: lease(config.Scheduler)},
		{User: "system:" + config.ControllerManager, Request: lease(config.ControllerManager)},
		{
			User:    "system:node:" + node,
			Groups:  []string{"system:nodes"},
			Request: request{Verb: "get", Resource: "nodes", Name: node},
		},
		account("replicaset-controller", request{Verb: "create", Resource: "pods", Namespace: system}),
		account("coredns", request{Verb: "list", Resource: "services"}),
	}
}

// Authorizes fails if a control plane's API server locks out the administrator or the cluster's own programs.
// No other request of kubeferry's would notice, since its identity bypasses authorization.
func Authorizes(ctx context.Context, s *session.Session, server cluster.Node) error {
	if s.Kit.Cluster.API.Authorization == "" {
		return nil
	}
	api, err := s.Clients.APIAt(config.DirectAPI(server))
	if err != nil {
		return err
	}
	// All at once, as each may wait for a webhook that is silent.
	all := vitalAccess(server.Name)
	answers := make([]error, len(all))
	_ = parallel.Each(ctx, len(all), all, func(i int, access kube.Access) error {
		answers[i] = api.Review(ctx, access)
		return nil
	})
	for _, err := range answers {
		// A refusal of the review itself, as by an admission webhook, says nothing of the authorizers.
		if _, refused := errors.AsType[*apierrors.StatusError](err); err != nil && !refused {
			return step.Advise(fmt.Errorf("api.authorization locks the cluster out: %w", err), fixAuthorization)
		}
	}
	return nil
}

// authorizing adds Authorizes to the wait for an API server.
func authorizing(s *session.Session, server cluster.Node, w step.Wait) step.Wait {
	ready := w.Probe
	var lockedSince time.Time
	w.Probe = func(ctx context.Context) error {
		if err := ready(ctx); err != nil {
			lockedSince = time.Time{}
			return err
		}
		err := Authorizes(ctx, s, server)
		switch {
		case err == nil:
			lockedSince = time.Time{}
		case lockedSince.IsZero():
			lockedSince = time.Now()
		case time.Since(lockedSince) > s.Run.Slack.Stretch(lockoutLimit):
			return step.Fatal(err)
		}
		return err
	}
	return w
}
