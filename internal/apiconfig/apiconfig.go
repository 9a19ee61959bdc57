// Package apiconfig has the formats of the API server's configuration files, as Kubernetes 1.33 to 1.37 read them.
// Kubernetes' own types would link its tracing and its CEL engine into the installer.
package apiconfig

import (
	"fmt"
	"slices"
	"strings"
)

// File is one of the formats.
type File interface {
	// Problems lists what an API server would refuse, or would lock the cluster's own programs out with.
	Problems() []string
	// Reads lists the paths of further files that it names.
	Reads() []string
}

// Header starts every file.
type Header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

const configGroup = "apiserver.config.k8s.io"

// problems collects a file's.
type problems []string

func (p *problems) addf(format string, args ...any) { *p = append(*p, fmt.Sprintf(format, args...)) }

func (p *problems) oneOf(field, value string, choices ...string) {
	if !slices.Contains(choices, value) {
		p.addf("%s is %q, and must be %s", field, value, strings.Join(choices, " or "))
	}
}

func (h Header) check(kind string, versions ...string) (p problems) {
	p.oneOf("kind", h.Kind, kind)
	p.oneOf("apiVersion", h.APIVersion, versions...)
	return p
}
