# Stricter rules, which `make lint` applies to the lines written since the last release.
version: "2"
run:
  build-tags: [e2e, bench, man]
linters:
  default: none
  enable: [exhaustive, gocognit, lll, nilerr]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 25
    lll:
      line-length: 120
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
