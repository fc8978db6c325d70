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
        the-library-does-without-the-command:
          files:
            - "**/loadgen/*.go"
            - "**/loadgen/{compare,loadgentest,replay,report,results,sweep,traffic}/*.go"
            - "**/metrics/*.go"
            - "**/tokenizer/**"
            - "!**/cmd/**"
            - "!$test"
          deny:
            - pkg: github.com/spf13
            - pkg: golang.org/x/term
            - pkg: github.com/charmbracelet
            - pkg: github.com/mattn
            - pkg: github.com/goloadgen/go-loadgen/internal/cli
            - pkg: github.com/goloadgen/go-loadgen/internal/compat
        only-traffic-and-compat-read-yaml:
          files: ["$all", "!**/loadgen/traffic/*.go", "!**/internal/compat/**", "!$test"]
          deny:
            - pkg: go.yaml.in/yaml
        imports-go-one-way:
          files:
            - "**/internal/{dataset,files,picture,power,prompt,protocol,scrape,selfcheck,sim,symptom,trace,wire}/*.go"
            - "**/internal/{random,system,text}/**"
            - "**/metrics/*.go"
            - "**/tokenizer/**"
            - "!$test"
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
