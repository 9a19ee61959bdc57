package discover

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/manifests"
)

// table is manifests/operators.yaml, whose head explains the fields.
type table struct {
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Operators  []operator `json:"operators"`
}

type operator struct {
	Name     string    `json:"name"`
	Image    string    `json:"image"`
	Chart    string    `json:"chart"`
	Source   string    `json:"source"`
	Starts   []operand `json:"starts"`
	Releases []release `json:"releases"`
	Gaps     []gap     `json:"gaps"`
}

// operand is an image that an operator starts.
type operand struct {
	Repository string `json:"repository"`
	// Tag is a key of each release's Tags.
	Tag string `json:"tag"`
	// Objects of Kind that set Unless do not use the image.
	Kind   string `json:"kind"`
	Unless string `json:"unless"`
}

type release struct {
	Versions []string          `json:"versions"`
	Tags     map[string]string `json:"tags"`
}

// gap is a setting with which an operator makes up names that cannot be known here.
type gap struct {
	Kind   string   `json:"kind"`
	Fields []string `json:"fields"`
	Unless string   `json:"unless"`
	Advice string   `json:"advice"`
}

var knownOperators = sync.OnceValue(func() []operator {
	var t table
	data, readErr := manifests.FS.ReadFile("operators.yaml")
	doc, err := strictyaml.Decode("operators.yaml", data, "Operators", &t)
	if err == nil {
		err = doc.Err()
	}
	if err := errors.Join(readErr, err); err != nil {
		panic(err) // The file is embedded, so any test finds this.
	}
	return t.Operators
})

// tags returns the tags of a version's operands, or nil if it is not covered.
func (op operator) tags(version string) map[string]string {
	for _, r := range op.Releases {
		if slices.Contains(r.Versions, "v"+strings.TrimPrefix(version, "v")) {
			return r.Tags
		}
	}
	return nil
}
