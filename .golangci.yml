version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  settings:
    misspell:
      ignore-rules: [journalled]
    # Imports point one way: door → access → features → store → core. See docs/architecture.md.
    depguard:
      rules:
        core:
          list-mode: lax
          files: ["${base-path}/core/**", "${base-path}/wasm/**", "!$test"]
          deny:
            - pkg: github.com/headcount/headcount/server
              desc: the core knows nothing of the server
        basics:
          list-mode: lax
          files: ["**/server/internal/fault/**", "**/server/internal/calendar/**", "!$test"]
          deny:
            - pkg: github.com/headcount/headcount/server
              desc: fault and calendar lie below the store
          allow:
            - github.com/headcount/headcount/server/internal/fault
        store:
          list-mode: lax
          files: ["**/server/internal/store/**", "!$test"]
          deny:
            - pkg: github.com/headcount/headcount/server
              desc: the store imports nothing from above it
          allow:
            - github.com/headcount/headcount/server/internal/fault
            - github.com/headcount/headcount/server/internal/store
        sites-and-observe:
          list-mode: lax
          files: ["**/server/internal/sites/**", "**/server/internal/observe/**", "!$test"]
          deny:
            - pkg: github.com/headcount/headcount/server
              desc: sites and observe lie below the features
          allow:
            - github.com/headcount/headcount/server/internal/fault
            - github.com/headcount/headcount/server/internal/calendar
            - github.com/headcount/headcount/server/internal/store
            - github.com/headcount/headcount/server/internal/sites
        features:
          list-mode: lax
          files: ["**/server/internal/analytics/**", "**/server/internal/online/**", "**/server/internal/importer/**", "!$test"]
          deny:
            - pkg: github.com/headcount/headcount/server
              desc: a feature imports neither access nor a door
          allow:
            - github.com/headcount/headcount/server/internal/fault
            - github.com/headcount/headcount/server/internal/calendar
            - github.com/headcount/headcount/server/internal/store
            - github.com/headcount/headcount/server/internal/sites
            - github.com/headcount/headcount/server/internal/analytics
            - github.com/headcount/headcount/server/internal/online
            - github.com/headcount/headcount/server/internal/importer
        access:
          list-mode: lax
          files: ["**/server/internal/access/**", "!$test"]
          deny:
            - pkg: github.com/headcount/headcount/server
              desc: access imports no door
          allow:
            - github.com/headcount/headcount/server/internal/fault
            - github.com/headcount/headcount/server/internal/calendar
            - github.com/headcount/headcount/server/internal/store
            - github.com/headcount/headcount/server/internal/sites
            - github.com/headcount/headcount/server/internal/analytics
            - github.com/headcount/headcount/server/internal/online
            - github.com/headcount/headcount/server/internal/importer
            - github.com/headcount/headcount/server/internal/access
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(store\.(Store|Records)\.(Apply|Swap)|sites\.Registry\.(Put|Delete)|(keys|logs)\.Importer\.Import)$
          msg: &write-through-the-gate a door writes only through access.Gate
        - pattern: ^(pageviews\.Traffic\.(Plan|Changes|Merge|Discard|SetStarting)|users\.Activity\.(Assign|Changes|CheckIn|Undo|Backfill|Erase)|users\.Tracker\.(Join|Mark))$
          msg: *write-through-the-gate
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: server/internal/door/
      - linters: [forbidigo]
        path: _test\.go
formatters:
  enable: [gofmt]
