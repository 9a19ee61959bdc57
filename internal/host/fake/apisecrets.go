package fake

import (
	"context"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/node/kube"
)

// APIKeys are the files that an API server read at its start.
type APIKeys struct{ Encryption, TokenKey, TokenPublic string }

func (m *Machine) readAPIKeys() APIKeys {
	return APIKeys{m.disk.Text(pkiDir + "encryption.yaml"), m.disk.Text(pkiDir + "sa.key"), m.disk.Text(pkiDir + "sa.pub")}
}

var keyName = regexp.MustCompile(`name: ([^,]+)`)

// Names lists the keys for secrets. It writes with the first.
func (k APIKeys) Names() (names []string) {
	for _, match := range keyName.FindAllStringSubmatch(k.Encryption, -1) {
		names = append(names, match[1])
	}
	return names
}

func (w *World) servingKeys() (all []APIKeys) {
	for _, m := range w.machines {
		if m.apiStore() != nil {
			all = append(all, m.staticPods[apiServer].keys)
		}
	}
	return all
}

// ServingKeys returns the keys of every API server that is ready.
func (w *World) ServingKeys() (all []APIKeys) {
	w.look(func() { all = w.servingKeys() })
	return all
}

// storeSecret assumes the worst: that any API server may have been the one to write it.
func (w *World) storeSecret(e *etcdServer, name string) error {
	var used []string
	for _, keys := range w.servingKeys() {
		used = append(used, keys.Names()[0])
	}
	slices.Sort(used)
	return e.write(func(s *etcdState) { s.api.secrets = with(s.api.secrets, name, slices.Compact(used)) })
}

// CreateSecret stores one as a user of the API.
func (w *World) CreateSecret(name string) error {
	return w.asUser(func(e *etcdServer) error { return w.storeSecret(e, name) })
}

// SecretKeys returns, for each secret, the keys that it may be encrypted with.
func (w *World) SecretKeys() (keys map[string][]string) {
	_ = w.asUser(func(e *etcdServer) error {
		keys = e.state.api.secrets
		return nil
	})
	return keys
}

// SecretNames has one secret to a page.
func (c apiClient) SecretNames(ctx context.Context, page string) (secrets []kube.Ref, next string, err error) {
	err = c.request(ctx, admin, func(e *etcdServer) error {
		for _, name := range slices.Sorted(maps.Keys(e.state.api.secrets)) {
			if name > page && next == "" {
				secrets, next = []kube.Ref{{Name: name}}, name
			}
		}
		return nil
	})
	return secrets, next, err
}

func (c apiClient) RewriteSecret(ctx context.Context, r kube.Ref) error {
	return c.change(ctx, admin, func(e *etcdServer) error { return c.world.storeSecret(e, r.Name) })
}

// TokenSecrets finds none, as the model has no service accounts.
func (apiClient) TokenSecrets(context.Context) ([]corev1.Secret, error) { return nil, nil }

func (apiClient) DropToken(context.Context, corev1.Secret) error { return nil }
