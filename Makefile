PREFIX  ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
# TESTFLAGS=-race also builds the binary under test with the race detector.
TESTFLAGS ?=

.PHONY: build install demo test test-system test-guest lint clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X purser/core/system.version=$(VERSION)' -o bin/purser .

install: build
	install -D -m 755 bin/purser $(DESTDIR)$(PREFIX)/bin/purser
	$(DESTDIR)$(PREFIX)/bin/purser links $(DESTDIR)$(PREFIX)/bin
	cd etc && find . -type f -exec install -D -m 644 {} $(abspath $(DESTDIR)$(PREFIX))/share/purser/{} ';'

demo: build
	@bin/purser sandbox -- sh docs/demo/run.sh

# The race detector needs cgo. Without it, the tests share the build's cache.
TEST = $(if $(findstring -race,$(TESTFLAGS)),,CGO_ENABLED=0) go test -trimpath -count=1 $(TESTFLAGS)

test:
	$(TEST) ./...

# These two need root on Debian, and install what they need.
test-system:
	tests/beds/prepare hosts
	$(TEST) -tags system -skip TestGuest -parallel 4 ./tests/system

test-guest:
	tests/beds/prepare guest
	CGO_ENABLED=0 go test -trimpath -count=1 -v -timeout 40m -tags system -run TestGuest ./tests/system

lint:
	go build ./...
	golangci-lint run

clean:
	rm -rf bin
