package helmchart

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"helm.sh/helm/v4/pkg/helmpath"

	"github.com/kubeferry/kubeferry/internal/fetch"
)

// keychain has the logins of `helm registry login` and then, as Helm does, Docker's.
var keychain = &fetch.Keychain{
	Keychain: authn.NewMultiKeychain(registryLogins{}, authn.DefaultKeychain),
	Owner:    "Helm or Docker",
	Command:  "helm registry login",
}

// registryLogins reads Helm's registry configuration, which has Docker's format.
type registryLogins struct{}

func (registryLogins) Resolve(target authn.Resource) (authn.Authenticator, error) {
	name := cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json"))
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return authn.Anonymous, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	store, err := config.LoadFromReader(file)
	if err != nil { // The parser's message may quote a password.
		return nil, fmt.Errorf("%s is malformed; delete it, and run `helm registry login`", name)
	}
	keys := []string{target.RegistryStr()}
	if fetch.CanonicalRegistry(target.RegistryStr()) == fetch.DockerHub {
		keys = []string{authn.DefaultAuthKey, "registry-1.docker.io", fetch.DockerHub}
	}
	for _, key := range keys {
		stored, err := store.GetAuthConfig(key)
		if err != nil {
			return nil, err
		}
		login := authn.AuthConfig{
			Username: stored.Username, Password: stored.Password,
			IdentityToken: stored.IdentityToken, RegistryToken: stored.RegistryToken,
		}
		if login != (authn.AuthConfig{}) {
			return authn.FromConfig(login), nil
		}
	}
	return authn.Anonymous, nil
}

// webLogin returns the login for an address: the index of a chart's repository, or a file that the index names.
// It goes by where both really are, so a mirror gets its own login and never upstream's.
func webLogin(client *fetch.Client, ref, address string) (fetch.Login, error) {
	base, _ := path.Split(client.Mirrored(ref))
	home, homeErr := url.Parse(base)
	target, targetErr := url.Parse(client.Mirrored(address))
	if homeErr != nil || targetErr != nil {
		return fetch.Login{}, errors.New("its URL is malformed")
	}
	repositories, err := readRepositories()
	if err != nil {
		return fetch.Login{}, err
	}
	r := closest(repositories, base)
	login := fetch.Login{CAFile: r.CAFile}
	// A repository's setting does not extend to others below it, to a mirror, or to a host without TLS.
	below, _ := fetch.CutURL(base, r.URL)
	passed := r.PassCredentialsAll && below == "/" && client.Mirrored(address) == address &&
		(target.Scheme == "https" || fetch.Loopback(target))
	switch {
	case fetch.SameOrigin(home, target):
		login.User = cmp.Or(home.User, r.user())
	case passed:
		login.User = r.user()
	default:
		return login, nil
	}
	login.CertFile, login.KeyFile = r.CertFile, r.KeyFile
	return login, nil
}

// closest returns the repository whose URL is the longest prefix of another, or an empty one.
func closest(repositories []repository, address string) (best repository) {
	shortest := len(address) + 1
	for _, r := range repositories {
		rest, found := fetch.CutURL(address, r.URL)
		// One URL may be stored under two names, and only one of them with a login.
		if found && (len(rest) < shortest || len(rest) == shortest && best.user() == nil) {
			best, shortest = r, len(rest)
		}
	}
	return best
}

func (r repository) user() *url.Userinfo {
	if r.Username != "" {
		return url.UserPassword(r.Username, r.Password)
	}
	if u, err := url.Parse(r.URL); err == nil {
		return u.User
	}
	return nil
}

// explainDenial says how to store a login that would be sent to the address.
func explainDenial(client *fetch.Client, ref, address string, err error) error {
	if !fetch.IsDenied(err) {
		return err
	}
	base, _ := path.Split(client.Mirrored(ref))
	base = strings.TrimSuffix(fetch.Redact(base), "/")
	command := "helm repo add NAME " + base + " --username USER --force-update"
	home, _ := url.Parse(base) // webLogin has parsed both.
	target, _ := url.Parse(client.Mirrored(address))
	switch {
	case client.Mirrored(address) != address:
		return fmt.Errorf("%w; give the mirror's login as user:password@ in its --mirror URL", err)
	case fetch.SameOrigin(home, target):
		return fmt.Errorf("%w; log in with `%s`", err, command)
	}
	return fmt.Errorf("%w; if %s takes the repository's login, run `%s --pass-credentials`", err, target.Host, command)
}
