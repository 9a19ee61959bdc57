package component

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

func TestTheDeskRefusesASiteFileWhereAComponentHasOne(t *testing.T) {
	n := sampleNode(cluster.Roles()...)
	n.Cluster.Profile = cluster.CIS
	files := append(filesOf(n), config.CNIFile(), config.ProxyFile(n.Cluster))
	files = append(files, must(n.Node.Credentials(n.Kit, nil))...)
	files = append(files, must(n.StaticPodFiles())...)
	file := filepath.Join(t.TempDir(), "cluster.yaml")
	for _, f := range append(files, ledger.File{Path: config.Manifests + config.APIServer + ".yaml"}) {
		text := fmt.Sprintf("apiVersion: kubeferry/v1\nkind: Cluster\nfiles: [{path: %q, base64: eA==}]\n", f.Path)
		must(0, os.WriteFile(file, []byte(text), 0o600))
		if _, err := cluster.Load(file); !strings.Contains(fmt.Sprint(err), "manages "+f.Path) {
			t.Errorf("reservedPaths in pkg/cluster lacks %s", f.Path)
		}
	}
}
