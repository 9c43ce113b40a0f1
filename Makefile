# `make run` and `make build` need only Go. The other targets fetch their tools into .build.
GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := .build/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
TARGETS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
WITH_TOOLS := . .ci/tools.sh &&
ON_EITHER_STORE := go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... | awk '/ .*testbed\/stores/ {print $$1}'

.PHONY: run cluster build web dist test test-go test-web race cross lint bench soak soak-trials soak-store fuzz tools clean

run: build ## Serve the demo; pass more flags as ARGS="--http 127.0.0.1:9000"
	./headcount serve --demo $(ARGS)

cluster: build ## Run two servers over a Cluster of three primaries with replicas, until Ctrl-C
	sh .ci/cluster.sh

build: ## Build ./headcount, with web/dist as it is committed
	go build -o headcount ./cmd/headcount

web: tools ## Rebuild web/dist after a change to core, wasm or web
	go run ./web/internal/build

dist: tools ## Build static binaries and the npm package into dist; choose systems as TARGETS="linux/amd64"
	rm -rf dist && mkdir dist
	for target in $(TARGETS); do \
		export GOOS=$${target%/*} GOARCH=$${target#*/} && \
		CGO_ENABLED=0 go build -trimpath -buildvcs=auto -ldflags='-s -w' -o "dist/headcount-$$GOOS-$$GOARCH$$(go env GOEXE)" ./cmd/headcount || exit 1; \
	done
	node web/npm/pack.mjs dist
	cd dist && $$(command -v sha256sum || echo shasum -a 256) headcount-* >SHA256SUMS

test: lint test-go test-web ## Everything that CI runs
	@$(WITH_TOOLS) report_missing

test-go: tools
	go run ./web/internal/build -check
	$(WITH_TOOLS) go test ./...
	$(WITH_TOOLS) HEADCOUNT_TEST_STORE=cluster go test $$($(ON_EITHER_STORE))
	go test -tags noasm ./core/...

race: tools ## Run the concurrent parts under the race detector, which would take `make test` past 15 minutes
	$(WITH_TOOLS) go test -race -short ./server ./server/client ./server/internal/door/sync ./server/internal/store/...

cross: ## Check that the code builds for other systems
	GOOS=windows GOARCH=amd64 go build ./...
	GOOS=darwin GOARCH=arm64 go build ./...

test-web: tools build
	$(WITH_TOOLS) with_node env HEADCOUNT_BIN="$(CURDIR)/headcount" npm test

lint: tools $(GOLANGCI_LINT)
	go mod tidy -diff
	$(GOLANGCI_LINT) run ./...
	$(WITH_TOOLS) with_node npm run --silent lint
	$(WITH_TOOLS) with_node npm run --silent typecheck

bench: tools build ## Measure beside the peers, on a quiet machine; pass more flags as ARGS="--only pfadd"
	mkdir -p .build
	@$(WITH_TOOLS) install_goaccess
	$(WITH_TOOLS) ./headcount bench --redis-server "$$(newest_redis)" --dir .build $(ARGS)
	$(WITH_TOOLS) go test -p 1 -run '^$$' -bench . -timeout 60m ./...
	$(WITH_TOOLS) with_node env HEADCOUNT_BIN="$(CURDIR)/headcount" node test/tag.bench.mjs

FUZZTIME ?= 5m
FUZZJOBS ?= 2
TRIALJOBS ?= 4

soak: race soak-trials soak-store fuzz ## The long trials of docs/internals/reliability.md; -k goes on after a failure, -j3 runs the parts at once

soak-trials: tools
	$(WITH_TOOLS) sh .ci/soak.sh trials $(TRIALJOBS)

soak-store:
	sh .ci/soak.sh store $(TRIALJOBS)

fuzz: ## Run every fuzzer for FUZZTIME, FUZZJOBS at a time
	sh .ci/soak.sh fuzz $(FUZZJOBS) $(FUZZTIME)

tools:
	@$(WITH_TOOLS) install_tools

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

clean:
	rm -rf .build dist headcount web/node_modules
