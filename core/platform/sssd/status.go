// Package sssd asks this host's SSSD two things that NSS does not tell: whether it can reach its directories, and
// whether an account may log in.
//
// While SSSD is stopped, NSS says that its users and groups do not exist. While SSSD cannot reach a directory, NSS
// gives whatever SSSD has cached, which may be only some of a user's groups. Neither case gives an error.
package sssd

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	bus "github.com/godbus/dbus/v5"
)

const (
	pipes = "/var/lib/sss/pipes"
	// caches has a file for each domain. Only root may read it.
	caches = "/var/lib/sss/db"
	// domainBusPrefix begins the name of the socket of one domain's bus.
	domainBusPrefix = "sbus-dp_"
	// backendPrefix begins the bus name of the process that serves one domain.
	backendPrefix  = "sssd.domain_"
	isOnlineMethod = "sssd.DataProvider.Backend.IsOnline"
	statusTimeout  = 5 * time.Second
)

// Status is the state of SSSD at one moment. It is the zero value on a host that does not use SSSD.
type Status struct {
	// Stopped is true if SSSD is set up, but does not run or does not answer.
	Stopped bool
	// Online and Offline have the domains whose directories SSSD can and cannot reach.
	Online, Offline []string
}

// Outage says what is wrong, or returns "" if nothing is.
func (s Status) Outage() string {
	switch {
	case s.Stopped:
		return "SSSD is not answering"
	case len(s.Offline) > 0:
		return "SSSD cannot reach the directory of " + strings.Join(s.Offline, ", ")
	}
	return ""
}

// ReadStatus asks SSSD for its state. Only root can learn of the domains.
func ReadStatus() (status Status) {
	if !isSetUp() {
		return status
	}
	conn, err := net.DialTimeout("unix", pipes+"/nss", statusTimeout)
	if err != nil {
		return Status{Stopped: !errors.Is(err, fs.ErrPermission)}
	}
	_ = conn.Close() // Nothing was written.
	sockets := busSockets()
	var silent []string
	for _, socket := range sockets {
		if !status.addDomains(socket) {
			silent = append(silent, strings.TrimPrefix(filepath.Base(socket), domainBusPrefix))
		}
	}
	if len(silent) > 0 && len(silent) == len(sockets) {
		return Status{Stopped: true}
	}
	status.Offline = append(status.Offline, silent...)
	return status
}

// HasDomain tells whether SSSD has a domain of that name, ignoring case. It works while SSSD is stopped too.
func HasDomain(name string) bool {
	files, _ := os.ReadDir(caches) // Without the directory, there are no domains.
	return slices.ContainsFunc(files, func(file fs.DirEntry) bool {
		return strings.EqualFold(file.Name(), "cache_"+name+".ldb")
	})
}

// isSetUp tells whether NSS uses SSSD, and SSSD has a configuration. Some distributions name it in nsswitch.conf on
// every host.
func isSetUp() bool {
	nsswitch, _ := os.ReadFile("/etc/nsswitch.conf") // Without the file, NSS does not use SSSD.
	if !regexp.MustCompile(`(?m)^\s*(passwd|group)\s*:[^#\n]*\bsss\b`).Match(nsswitch) {
		return false
	}
	snippets, _ := filepath.Glob("/etc/sssd/conf.d/*.conf") // The pattern is valid.
	_, err := os.Stat("/etc/sssd/sssd.conf")
	return err == nil || len(snippets) > 0
}

// busSockets returns the sockets of SSSD's own message buses. SSSD 2.10 and later have one bus. Earlier versions have
// one for each domain, and a link to its socket.
func busSockets() (sockets []string) {
	entries, _ := os.ReadDir(pipes + "/private") // Only root may read it.
	for _, entry := range entries {
		path := filepath.Join(pipes, "private", entry.Name())
		if entry.Name() == "sbus-master" {
			return []string{path}
		}
		if strings.HasPrefix(entry.Name(), domainBusPrefix) && entry.Type() == fs.ModeSymlink {
			sockets = append(sockets, path)
		}
	}
	return sockets
}

// addDomains asks each domain on a bus whether it is online. "sssctl domain-status" gets its answer from the same call,
// but needs packages that most hosts lack.
//
// It returns false if the bus is dead or hangs. It ignores a refusal, so that a version of SSSD which lacks the call
// does not seem to be offline for ever.
func (s *Status) addDomains(socket string) (answered bool) {
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	conn, err := bus.Connect("unix:path="+bus.EscapeBusAddressValue(socket),
		bus.WithContext(ctx), bus.WithAuth(bus.AuthExternal(strconv.Itoa(os.Geteuid()))))
	if err != nil {
		return ctx.Err() == nil && !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, fs.ErrNotExist)
	}
	defer conn.Close()
	var names []string
	if conn.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.ListNames", 0).Store(&names) != nil {
		return ctx.Err() == nil
	}
	for _, name := range names {
		escaped, isBackend := strings.CutPrefix(name, backendPrefix)
		if !isBackend {
			continue
		}
		var online bool
		err := conn.Object(name, "/sssd").CallWithContext(ctx, isOnlineMethod, 0, "").Store(&online)
		switch {
		case online:
			s.Online = append(s.Online, unescape(escaped))
		case err == nil:
			s.Offline = append(s.Offline, unescape(escaped))
		}
	}
	return ctx.Err() == nil
}

// unescape reads a part of a bus name, which has each byte but letters and digits as _ and two hexadecimal digits.
func unescape(name string) string {
	return regexp.MustCompile(`_[0-9a-f]{2}`).ReplaceAllStringFunc(name, func(escape string) string {
		decoded, _ := hex.DecodeString(escape[1:]) // The pattern has matched two hexadecimal digits.
		return string(decoded)
	})
}
