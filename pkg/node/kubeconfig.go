package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Kubeconfig returns a new administrator's kubeconfig, for use from any host that can reach this control plane.
func Kubeconfig() ([]byte, error) { return kubeconfig(context.Background(), host.Local()) }

func kubeconfig(ctx context.Context, h host.Host) ([]byte, error) {
	return withSession(ctx, h, Options{}, func(s *session.Session) ([]byte, error) {
		if err := s.Require(cluster.ControlPlane); err != nil {
			return nil, err
		}
		return issueKubeconfig(s, kit.Admin, kit.AdminRequest(), s.Kit.Cluster.Certificates.Lifetime())
	})
}

func issueKubeconfig(s *session.Session, user string, r pki.Request, lifetime time.Duration) ([]byte, error) {
	ca := s.Kit.Authority(kit.KubernetesCA)
	pair, err := ca.Issue(r, lifetime)
	if err != nil {
		return nil, err
	}
	return config.Workstation(s.Node().Cluster, s.Kit.Node, user, ca.Cert, pair)
}

// DefaultValidity is how long an Identity lasts if it does not say. It is short, as no certificate can be revoked.
const DefaultValidity = 8 * time.Hour

// Identity is a person or a program that signs in with a certificate. It has the rights that RBAC gives its names.
type Identity struct {
	User   string
	Groups []string
	// Validity may be up to the cluster's certificates.validity.
	Validity time.Duration
}

// KubeconfigFor returns a new kubeconfig for an identity. It refuses those that the cluster itself uses.
func KubeconfigFor(ctx context.Context, id Identity) ([]byte, error) {
	return kubeconfigFor(ctx, host.Local(), id)
}

func kubeconfigFor(ctx context.Context, h host.Host, id Identity) ([]byte, error) {
	if err := id.check(); err != nil {
		return nil, err
	}
	return withSession(ctx, h, Options{}, func(s *session.Session) ([]byte, error) {
		if err := s.Require(cluster.ControlPlane); err != nil {
			return nil, err
		}
		limit := s.Kit.Cluster.Certificates.Lifetime()
		if id.Validity > limit {
			return nil, fmt.Errorf("the validity %s is longer than the cluster's certificates.validity, %s; give a shorter one",
				id.Validity, limit)
		}
		request := pki.Request{Name: id.User, Groups: id.Groups}
		return issueKubeconfig(s, id.User, request, cmp.Or(id.Validity, min(DefaultValidity, limit)))
	})
}

// ownUsers are the cluster's own users whose names have no reserved prefix.
var ownUsers = []string{
	"kubernetes-admin", "kube-apiserver", "kube-apiserver-kubelet-client", "kube-apiserver-etcd-client",
	"front-proxy-client",
}

func (id Identity) check() error {
	if err := checkName("user", id.User); err != nil {
		return err
	}
	if strings.HasPrefix(id.User, "system:") || strings.HasPrefix(id.User, "kubeferry:") ||
		slices.Contains(ownUsers, id.User) {
		return fmt.Errorf("the user %q is reserved for the cluster's own nodes and components, "+
			"and the audit log could not tell the two apart; choose another name", id.User)
	}
	for _, group := range id.Groups {
		if err := checkGroup(group); err != nil {
			return err
		}
	}
	if id.Validity != 0 && id.Validity < time.Minute {
		return fmt.Errorf("the validity %s is too short; give 1m or more", id.Validity)
	}
	return nil
}

func checkGroup(group string) error {
	switch {
	case group == "system:masters":
		return fmt.Errorf("the group %s bypasses authorization, so its rights could never be taken back; "+
			"for an administrator, use --group %s", group, kit.AdminRequest().Groups[0])
	case strings.Contains(group, ",") && !strings.Contains(group, "="): // A directory's name has both.
		return fmt.Errorf("the group %q has a comma; for several groups, repeat --group", group)
	case strings.HasPrefix(group, "system:"):
		return fmt.Errorf("the group %q is reserved for Kubernetes' own nodes and components; "+
			"choose another, and give it rights with `kubectl create clusterrolebinding`", group)
	}
	return checkName("group", group)
}

func checkName(kind, name string) error {
	const longest = 64 // X.509 allows no more.
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }
	if name == "" || utf8.RuneCountInString(name) > longest || name != strings.TrimSpace(name) ||
		strings.ContainsFunc(name, unprintable) {
		return fmt.Errorf("the %s %.80q is not a name; give 1 to %d printable characters, with no space at either end",
			kind, name, longest)
	}
	return nil
}
