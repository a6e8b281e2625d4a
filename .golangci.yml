version: "2"
run:
  build-tags: [system, clients, bench]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - gocyclo
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - wastedassign
  settings:
    gocyclo:
      min-complexity: 25
    misspell:
      ignore-rules: [licence]
    errcheck:
      check-blank: false
  exclusions:
    rules:
      # A deferred close or removal has nothing to report to. Written files are closed and checked.
      - linters: [errcheck]
        source: '^\s*defer .*(Close|Remove|RemoveAll)\('
formatters:
  enable: [goimports]
  settings:
    goimports:
      local-prefixes: [purser]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
