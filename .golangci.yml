version: "2"
run:
  build-tags: [system, clients, bench]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gocyclo
    - lll
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - wastedassign
  settings:
    depguard:
      rules:
        # Tests may read the product's output with the standard library, as its users do.
        json:
          files: ["$all", "!$test", "!**/tests/**", "!**/core/platform/json/**"]
          deny:
            - pkg: encoding/json
              desc: use purser/core/platform/json
            - pkg: github.com/go-json-experiment/json
              desc: use purser/core/platform/json
    gocyclo:
      min-complexity: 25
    lll:
      line-length: 120
      tab-width: 4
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
