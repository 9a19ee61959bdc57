version: "2"
run:
  build-tags: [e2e, bench, man]
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, revive, unparam]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
