// Package helmchart finds Helm charts in repositories and registries.
package helmchart

// MaxSize limits a packed chart and a chart repository's index. Helm limits an
// unpacked chart to 100 MiB.
const MaxSize = 128 << 20
