package helm

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
)

// inputsLabel identifies what a revision was made from. A rollback brings it back with the rest.
const inputsLabel = "kubeferry.io/inputs"

// Revision is one of a release's, as the labels of its Secret describe it.
type Revision struct {
	Number int
	Status string
	Inputs string
	secret kube.Ref
}

// Deployed reports whether Helm finished it, and has made none since.
func (r Revision) Deployed() bool { return r.Status == "deployed" }

// History is a release's revisions, oldest first.
type History []Revision

// ReadHistory needs no Helm, so that `status` stays quick.
func ReadHistory(ctx context.Context, api kube.API, name, namespace string) (History, error) {
	kind := kube.Ref{APIVersion: "v1", Kind: "Secret", Namespace: namespace}
	secrets, err := api.List(ctx, kind, "owner=helm,name="+name)
	if err != nil {
		return nil, step.Unknown(err)
	}
	var h History
	for _, secret := range secrets {
		number, _ := strconv.Atoi(secret.Labels["version"])
		kind.Name = secret.Name
		h = append(h, Revision{number, secret.Labels["status"], secret.Labels[inputsLabel], kind})
	}
	slices.SortFunc(h, func(a, b Revision) int { return cmp.Compare(a.Number, b.Number) })
	return h, nil
}

// Last returns the zero value for a release that does not exist.
func (h History) Last() Revision {
	if len(h) == 0 {
		return Revision{}
	}
	return h[len(h)-1]
}

// Find returns the zero value for a revision that is not on record.
func (h History) Find(number int) Revision {
	for _, r := range h {
		if r.Number == number {
			return r
		}
	}
	return Revision{}
}

// Unfinished returns the latest revisions that Helm was stopped in. It refuses to go on while one exists.
func (h History) Unfinished() History {
	end := len(h)
	for end > 0 && (strings.HasPrefix(h[end-1].Status, "pending-") || strings.HasPrefix(h[end-1].Status, "uninstall")) {
		end--
	}
	return h[end:]
}

// Fallback returns the revision to roll back to, given the one that last came up, or 0 if there is none.
func (h History) Fallback(cameUp int) int {
	for _, r := range slices.Backward(h) {
		if r.Number <= cameUp && (r.Deployed() || r.Status == "superseded") {
			return r.Number
		}
	}
	return 0
}

// Drop deletes the revisions' records, and none of the release's objects.
func (h History) Drop(ctx context.Context, api kube.API) error {
	for _, r := range h {
		if err := api.Remove(ctx, r.secret); err != nil {
			return err
		}
	}
	return nil
}
