package helmchart

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v4/pkg/helmpath"
)

// repository is what `helm repo add` stores. Helm's own type would bring its whole network stack.
type repository struct {
	Name               string `yaml:"name"`
	URL                string `yaml:"url"`
	Username           string `yaml:"username"`
	Password           string `yaml:"password"`
	CertFile           string `yaml:"certFile"`
	KeyFile            string `yaml:"keyFile"`
	CAFile             string `yaml:"caFile"`
	PassCredentialsAll bool   `yaml:"pass_credentials_all"`
}

func repositoriesFile() string {
	return cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
}

func readRepositories() ([]repository, error) {
	data, err := os.ReadFile(repositoriesFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read Helm's repositories: %w", err)
	}
	var file struct {
		Repositories []repository `yaml:"repositories"`
	}
	if yaml.Unmarshal(data, &file) != nil { // The parser's message may quote a password.
		return nil, fmt.Errorf("read Helm's repositories: %s is malformed; fix it, "+
			"or name another file in HELM_REPOSITORY_CONFIG", repositoriesFile())
	}
	return file.Repositories, nil
}
