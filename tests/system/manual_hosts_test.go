//go:build system

package system

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"purser/tests/harness"
	"purser/tests/manual"
)

// installPage has, in its first section, the steps from bare hosts to a cluster of head, node01 and node02.
const installPage = "docs/admin/install.md"

// TestManualOnHosts runs the manual's examples that need hosts with systemd. Each section gets fresh hosts, on which
// the installation has just been done.
func TestManualOnHosts(t *testing.T) {
	pages, err := manual.Load("../..")
	harness.Check(t, err)
	install := installation(t)
	for _, page := range pages {
		for _, section := range page.Sections {
			isInstallation := page.Path == installPage && section.Line == install.Line
			if !section.Hosts || isInstallation {
				continue
			}
			t.Run(fmt.Sprintf("%s:%d", page.Path, section.Line), func(t *testing.T) {
				hosts := bootWithPackages(t, hostNames(slices.Concat(install.Steps, section.Steps))...)
				runOnHosts(t, hosts, installPage, install.Steps)
				runOnHosts(t, hosts, page.Path, section.Steps)
			})
		}
	}
}

// installation returns the first section of the page on installing.
func installation(t *testing.T) manual.Section {
	t.Helper()
	source, err := os.ReadFile("../../" + installPage)
	harness.Check(t, err)
	return manual.Parse(installPage, source).Sections[0]
}

// hostOf returns the host that a step's prompt names.
func hostOf(step manual.Step) string { return strings.TrimRight(step.Prompt, "$#?") }

// hostNames returns the hosts on which some steps run.
func hostNames(steps []manual.Step) (names []string) {
	for _, step := range steps {
		if name := hostOf(step); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// buildPackages builds the RPM of version 1.0.0 in a directory, and both packages of 1.0.1 in its subdirectory next. It
// returns the directory, which lasts until all tests have ended.
var buildPackages = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(filepath.Dir(harness.Binary), "packages")
	return dir, errors.Join(
		buildPackage("rpm", "1.0.0", dir),
		buildPackage("rpm", "1.0.1", dir+"/next"),
		buildPackage("deb", "1.0.1", dir+"/next"),
	)
})

// buildPackage makes a package of a format, rpm or deb, in dir.
func buildPackage(format, version, dir string) error {
	build := exec.Command("make", "-C", "../..", format, "ARCHES="+runtime.GOARCH, "VERSION="+version, "DIST="+dir)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("make %s: %w\n%s", format, err, output)
	}
	return nil
}

// bootWithPackages boots hosts that have the packages in /share, and returns a root shell on each.
func bootWithPackages(t *testing.T, names ...string) map[string]harness.Shell {
	t.Helper()
	return withPackages(t, harness.Boot(t, names...), names[0])
}

// withPackages copies the RPMs to the hosts' shared directory, through the host called first.
func withPackages(t *testing.T, hosts map[string]harness.Shell, first string) map[string]harness.Shell {
	t.Helper()
	packages, err := buildPackages()
	harness.Check(t, err)
	harness.Check(t, os.CopyFS(hosts[first].Dir, os.DirFS(packages)))
	for _, host := range hosts {
		// Without this option, Debian's rpm begins with a warning that it is not Debian's own package manager.
		host.Run(`printf '#!/bin/sh\nexec /usr/bin/rpm --force-debian "$@"\n' >/usr/sbin/rpm; chmod +x /usr/sbin/rpm`)
	}
	return hosts
}

// runOnHosts runs each step on the host that its prompt names. The user's prompt is ann's, and the others are root's. A
// file is written on the host of the next command. TOKEN in a command stands for the last token that was printed.
func runOnHosts(t *testing.T, hosts map[string]harness.Shell, page string, steps []manual.Step) {
	t.Helper()
	var token string
	var files []manual.Step
	for _, step := range steps {
		if step.File != "" {
			files = append(files, step)
			continue
		}
		host, found := hosts[hostOf(step)]
		if !found {
			t.Fatalf("%s:%d: the prompt names no host", page, step.Line)
		}
		for _, file := range files {
			writeOnHost(host, file)
		}
		files = nil

		session := manual.Session{Shell: host, Page: page, State: "/tmp/examples-of-root"}
		if strings.HasSuffix(step.Prompt, "$") {
			session.Shell = userShell(host, "ann")
			session.State = "/tmp/examples-of-ann"
		}
		step.Command = strings.ReplaceAll(step.Command, "TOKEN", token)
		step.Want = withoutChance(step.Want)
		if printed := joinToken.FindString(session.Run(step)); printed != "" {
			token = printed
		}
	}
	if len(files) > 0 {
		t.Errorf("%s:%d: no command follows the file, so it has no host", page, files[0].Line)
	}
}

// writeOnHost writes a step's file, as root. The rename keeps a daemon from reading half of it.
func writeOnHost(host harness.Shell, file manual.Step) {
	host.T.Helper()
	host.Env = append(slices.Clip(host.Env), "NAME="+file.File, "SCRIPT="+file.Text)
	host.Run(`printf %s "$SCRIPT" >"$NAME.new" && mv "$NAME.new" "$NAME"`)
}

var (
	joinToken = regexp.MustCompile(`purser1\.\w+\.\w+`)
	headRole  = regexp.MustCompile(`\b(leader|follower)\b`)
)

// withoutChance lets an example's output have any token, and any head as the leader.
func withoutChance(want []string) (lines []string) {
	for _, line := range want {
		line = joinToken.ReplaceAllString(line, "purser1...")
		lines = append(lines, headRole.ReplaceAllString(line, "..."))
	}
	return lines
}
