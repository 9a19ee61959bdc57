package component

import (
	"slices"

	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// HasExtra reports whether the bundle that the cluster's objects come from has an extra for this node.
func HasExtra(n desired.Node, name string) bool { return hasExtraIn(n, n.ControlPlane, name) }

func hasExtraIn(n desired.Node, bundle *archive.Contents, name string) bool {
	return n.Kubernetes() && bundle != nil && slices.Contains(bundle.Extras, name)
}

// Extras returns the names of the components that are extras.
func (l List) Extras() (names []string) {
	for _, c := range l {
		if c.Extra {
			names = append(names, c.Name)
		}
	}
	return names
}
