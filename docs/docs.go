// Package docs holds the manual, so that the installer can carry it.
package docs

import "embed"

// Pages are the manual's Markdown files.
//
//go:embed *.md
var Pages embed.FS
