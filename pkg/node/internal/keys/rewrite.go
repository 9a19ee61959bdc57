package keys

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// requestPatience outlasts the restart of an API server, and not an admission webhook that refuses.
const requestPatience = time.Minute

var errNotRewritten = errors.New("the secrets and tokens have not been renewed with the new keys")

// RewriteSteps move all that the cluster holds to the new keys, once every control plane uses those. That falls to
// the last one to finish stage 2, and comes again after a restore. A failure loses nothing, and holds up only stage 3.
func RewriteSteps(s *session.Session) []step.Step {
	if s.Kit.Site.KeyEpoch < kit.UseNew {
		return nil
	}
	check := func(ctx context.Context, c etcd.Client) error { return checkRewritten(ctx, s, c) }
	return []step.Step{{
		Name:     "renew the secrets and tokens with the new keys",
		Phase:    "cluster",
		Optional: true,
		Check:    step.Unless(s.WithEtcd(check)),
		Apply:    func(ctx context.Context) error { return rewrite(ctx, s) },
	}}
}

// checkRewritten returns errNotRewritten only once the time for that has come.
func checkRewritten(ctx context.Context, s *session.Session, c etcd.Client) error {
	key := standingOf(s.Own.Kit).uses()
	done, err := rewritten.Get(ctx, c)
	if err != nil || done == key || key == kit.FirstKey {
		return err
	}
	all, err := standings.All(ctx, c)
	if err != nil || slices.ContainsFunc(otherPlanes(s), func(name string) bool { return all[name].uses() != key }) {
		return err
	}
	return errNotRewritten
}

func rewrite(ctx context.Context, s *session.Session) error {
	due := false // The step also gets here if etcd did not answer.
	err := s.UntilEtcd(ctx, "etcd", func(ctx context.Context, c etcd.Client) error {
		err := checkRewritten(ctx, s, c)
		due = errors.Is(err, errNotRewritten)
		if due {
			return nil
		}
		return err
	})
	if err != nil || !due {
		return err
	}
	if err := rewriteSecrets(ctx, s); err != nil {
		return err
	}
	if err := renewTokenSecrets(ctx, s); err != nil {
		return err
	}
	if err := markNodes(ctx, s); err != nil {
		return err
	}
	return s.UntilEtcd(ctx, "etcd to record that", func(ctx context.Context, c etcd.Client) error {
		return rewritten.Set(ctx, c, false, standingOf(s.Own.Kit).uses())
	})
}

func ask(ctx context.Context, s *session.Session, what string, do func(context.Context, kube.API) error) error {
	return s.Run.Until(ctx, step.Wait{For: "the API to " + what, Probe: s.WithAPI(do), Limit: requestPatience})
}

func rewriteSecrets(ctx context.Context, s *session.Session) error {
	var all []kube.Ref
	// The pages are all read first, as a list lasts only until etcd's next compaction.
	for page, more := "", true; more; more = page != "" {
		err := ask(ctx, s, "list the secrets", func(ctx context.Context, api kube.API) error {
			secrets, next, err := api.SecretNames(ctx, page)
			if err == nil {
				all = append(all, secrets...)
				page = next
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx) // The first failure ends it, as each takes its time.
	group.SetLimit(kube.Connections)
	for _, r := range all {
		store := func(ctx context.Context, api kube.API) error { return api.RewriteSecret(ctx, r) }
		group.Go(func() error { return ask(ctx, s, "store the secret "+r.Namespace+"/"+r.Name+" again", store) })
	}
	return group.Wait()
}

// renewTokenSecrets replaces the long-lived tokens, which nothing else ever would.
func renewTokenSecrets(ctx context.Context, s *session.Session) error {
	current, err := pki.TokenKeyID(s.Own.Files[kit.TokenKey])
	if err != nil {
		return err
	}
	return ask(ctx, s, "renew the tokens in secrets", func(ctx context.Context, api kube.API) error {
		secrets, err := api.TokenSecrets(ctx)
		if err != nil {
			return err
		}
		for _, secret := range secrets {
			if err := renewToken(ctx, s, api, secret, current); err != nil {
				return err
			}
		}
		return nil
	})
}

func renewToken(ctx context.Context, s *session.Session, api kube.API, secret corev1.Secret, current string) error {
	name := secret.Namespace + "/" + secret.Name
	switch token := secret.Data[corev1.ServiceAccountTokenKey]; {
	case len(token) == 0 || pki.SignerOf(token) == current:
		return nil
	case secret.Immutable != nil && *secret.Immutable:
		s.Out.Linef("warning: the secret %s is immutable, and its token ends with stage 3; create it again", name)
		return nil
	}
	if err := api.DropToken(ctx, secret); err != nil {
		return fmt.Errorf("secret %s: %w", name, err)
	}
	s.Out.Linef("note: the secret %s gets a new token, and copies of its old one no longer work", name)
	return nil
}
