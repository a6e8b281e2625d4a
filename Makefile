PREFIX  ?= /usr/local
# The last number counts commits, so that a later package is an upgrade.
VERSION ?= 0.1.$(shell git rev-list --count HEAD 2>/dev/null || echo 0)
ARCHES  ?= amd64 arm64
DIST    ?= dist
# TESTFLAGS=-race also builds the binary under test with the race detector.
TESTFLAGS ?=

.PHONY: build install rpm deb demo test test-system test-clients test-guest lint clean

BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X purser/core/system.version=$(VERSION)'

build:
	$(BUILD) -o bin/purser .

ROOT = $(abspath $(DESTDIR)$(PREFIX))

install: build
	install -D -m 755 bin/purser $(ROOT)/bin/purser
	$(ROOT)/bin/purser links $(ROOT)/bin
	$(ROOT)/bin/purser manual $(ROOT)/share/man/man1
	install -D -m 644 packaging/completion.bash $(ROOT)/share/bash-completion/completions/purser
	install -D -m 644 -t $(ROOT)/lib/systemd/system packaging/systemd/*
	sed -i 's|/usr/bin/purser|$(PREFIX)/bin/purser|' $(ROOT)/lib/systemd/system/purser-*.service
	cd etc && find . -type f -exec install -D -m 644 {} $(ROOT)/share/purser/{} ';'

rpm deb:
	packaging/make-packages $@ '$(VERSION)' '$(DIST)' $(ARCHES)

demo: build
	@bin/purser sandbox -- sh docs/demo/run.sh

# The race detector needs cgo. Without it, the tests share the build's cache.
TEST = $(if $(findstring -race,$(TESTFLAGS)),,CGO_ENABLED=0) go test -trimpath -count=1 -timeout 20m $(TESTFLAGS)

# Most tests spend their time waiting.
test:
	$(TEST) -parallel 4 ./...

# These three need root on Debian, and install what they need.
test-system:
	tests/beds/prepare hosts
	tests/beds/prepare tree
	$(TEST) -tags system -skip TestGuest -parallel 4 ./tests/system

test-clients:
	tests/beds/prepare clients
	PURSER_CLIENTS=$${PURSER_BEDS:-/var/cache/purser-beds}/clients $(TEST) -tags clients ./tests/clients

test-guest:
	tests/beds/prepare guest
	CGO_ENABLED=0 go test -trimpath -count=1 -v -timeout 40m -tags system -run TestGuest ./tests/system

lint:
	go build ./...
	golangci-lint run

clean:
	rm -rf bin dist
