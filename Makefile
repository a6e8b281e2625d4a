PREFIX  ?= /usr/local
# The last number counts commits, so that a later package is an upgrade.
VERSION ?= 0.1.$(shell git rev-list --count HEAD 2>/dev/null || echo 0)
ARCHES  ?= amd64 arm64
DIST    ?= dist
# TESTFLAGS=-race also builds the binary under test with the race detector.
TESTFLAGS ?=

# The default is a short one. The long one is CAMPAIGN='-faults 1000 -jobs 100000'.
CAMPAIGN ?=
SEEDS    ?= 10000
FUZZTIME ?= 10m

.PHONY: build install rpm deb demo test test-simulation test-faults test-system test-clients test-guest test-nfs fuzz bench bench-scale lint clean

BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X purser/core/platform/system.version=$(VERSION)'

build:
	$(BUILD) -o bin/purser .

ROOT = $(abspath $(DESTDIR)$(PREFIX))

install: build
	packaging/gather-licences "$$(go env GOARCH)" >bin/THIRD-PARTY-NOTICES
	install -D -m 644 -t $(ROOT)/share/licenses/purser bin/THIRD-PARTY-NOTICES
	install -D -m 755 bin/purser $(ROOT)/bin/purser
	$(ROOT)/bin/purser links $(ROOT)/bin
	$(ROOT)/bin/purser manual $(ROOT)/share/man/man1
	install -D -m 644 packaging/completion.bash $(ROOT)/share/bash-completion/completions/purser
	install -D -m 644 -t $(ROOT)/lib/systemd/system packaging/systemd/*
	sed -i 's|/usr/bin/purser|$(PREFIX)/bin/purser|' $(ROOT)/lib/systemd/system/purser-*.service
	install -D -m 644 packaging/tmpfiles.conf $(ROOT)/lib/tmpfiles.d/purser.conf
	install -D -m 644 -t $(ROOT)/share/selinux/packages packaging/purser.cil
	cd etc && find . -type f -exec install -D -m 644 {} $(ROOT)/share/purser/{} ';'

rpm deb:
	packaging/make-packages $@ '$(VERSION)' '$(DIST)' $(ARCHES)

demo: build
	@bin/purser sandbox -- sh docs/demo/run.sh

# The race detector needs cgo. Without it, the tests share the build's cache.
RACE = $(filter -race,$(TESTFLAGS))
# make lint runs vet.
GOTEST = go test -trimpath -vet=off -count=1 -timeout 30m
TEST = $(if $(RACE),,CGO_ENABLED=0) $(GOTEST) $(TESTFLAGS)
# These have one thread, in which the race detector would spend minutes and find nothing.
SEEDED = purser/core/state purser/core/sched purser/tests/simulation

# Most tests spend their time waiting. ./tests takes longest, so it starts first.
test:
ifeq ($(RACE),)
	$(TEST) -parallel 6 ./tests ./...
else
	$(TEST) -parallel 4 $(filter-out $(SEEDED),$(shell go list ./...))
	CGO_ENABLED=0 $(GOTEST) $(filter-out -race,$(TESTFLAGS)) $(SEEDED)
endif

test-simulation:
	$(TEST) -v -timeout 0 -run TestSeeds ./tests/simulation -seeds $(SEEDS)

# Go fuzzes one function at a time.
fuzz:
	grep -r -o --include '*_test.go' '^func Fuzz\w*' core | while IFS=': ' read -r file _ name; do \
		CGO_ENABLED=0 go test -trimpath -run XXX -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x "./$${file%/*}" || exit; \
	done

# These five need root on Debian, and install what they need.
test-faults:
	tests/beds/prepare hosts
	$(TEST) -v -timeout 2h -tags system ./tests/faults $(CAMPAIGN)

test-system:
	tests/beds/prepare system
	$(TEST) -tags system -skip TestGuest -parallel 4 ./tests/system

test-clients:
	tests/beds/prepare clients
	PURSER_CLIENTS=$${PURSER_BEDS:-/var/cache/purser-beds}/clients $(TEST) -tags clients ./tests/clients

test-guest:
	tests/beds/prepare guest selinux-guest
	CGO_ENABLED=0 go test -trimpath -count=1 -v -timeout 40m -tags system -run TestGuest -skip TestGuestWithNFS ./tests/system

test-nfs:
	tests/beds/prepare guest
	CGO_ENABLED=0 go test -trimpath -count=1 -v -timeout 40m -tags system -run TestGuestWithNFS ./tests/system

# These need root on Debian too, and an idle machine. SIZE is a part of the full one, ONLY a pattern of benchmarks, and WARM a time of load before cycles.
SIZE ?= 1
ONLY ?= .
WARM ?= 0
BENCH = tests/beds/prepare bench && CGO_ENABLED=0 go test -trimpath -tags bench -exec $(abspath tests/bench/isolate) -timeout 0 -run XXX -benchtime 1x ./tests/bench

bench:
	$(BENCH) -bench Peers

bench-scale:
	$(BENCH) -bench 'Scale/$(ONLY)' -size $(SIZE) -warm $(WARM)

# With the build's own settings, so that the two share a cache.
lint:
	CGO_ENABLED=0 go build -trimpath ./...
	CGO_ENABLED=0 GOFLAGS='$(GOFLAGS) -trimpath' golangci-lint run

clean:
	rm -rf bin dist
