package component

import (
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

func localVolumes(n desired.Node) List {
	if !HasExtra(n, catalog.LocalVolumes) {
		return nil
	}
	return List{{
		Name:          catalog.LocalVolumes,
		Extra:         true,
		SharedFolders: []string{config.Volumes}, // So a reset removes it only if it is empty.
		DataFolders:   []string{config.Volumes},
		PodLogs:       "kubeferry-volumes_",
	}}
}
