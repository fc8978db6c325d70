version: "2"
run:
  build-tags: [integration]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        public-packages-stay-light:
          files: ["**/loadgen/*.go", "**/loadgentest/*.go", "**/metrics/*.go", "**/tokenizer/**", "!**/cmd/**", "!$test"]
          deny:
            - pkg: github.com/spf13
            - pkg: go.yaml.in/yaml
            - pkg: golang.org/x/term
            - pkg: github.com/charmbracelet
            - pkg: golang.org/x/perf
        imports-go-one-way:
          files: ["**/internal/wire/*.go", "**/internal/sim/*.go", "**/internal/scrape/*.go", "**/metrics/*.go", "**/tokenizer/**", "!$test"]
          deny:
            - pkg: github.com/goloadgen/go-loadgen/loadgen
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/goloadgen/go-loadgen]
