// Package manifests embeds the release catalog and the templates of what
// kubeferry writes. It is data for the other packages, not a stable API.
package manifests

import "embed"

// FS holds the files of this folder.
//
//go:embed *.yaml *.tmpl *.cil
var FS embed.FS
