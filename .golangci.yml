version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  settings:
    misspell:
      ignore-rules: [journalled]
formatters:
  enable: [gofmt]
