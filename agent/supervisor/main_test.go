package supervisor

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/json"
	"purser/core/platform/syncx"
	"purser/core/platform/users"
	"purser/core/protocol"
)

// TestMain lets the test binary stand in for purser, which a supervisor and its helper are executions of.
func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) == 3 && os.Args[1] == Flag:
		err = Main(os.Args[2], slog.Default())
	case len(os.Args) == 2 && os.Args[1] == EnterFlag:
		err = Enter()
	default:
		m.Run()
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testLaunch is a job of two cores on one node, as a head sends it.
const testLaunch = `{
	"shares": [{"node": "n1", "slots": "0-1", "amounts": {"cores": 2}, "ranks": 2}],
	"server": "head", "name": "test", "kill_delay": 1, "secret": "secret",
	"spec": {
		"name": "test", "queue": "batch", "group": "users", "owner": "ann", "submit_host": "n1",
		"request": {"chunks": [{"count": 1, "each": {"cores": 2}}]}
	}
}`

// newTestJob returns job 7, which has not been prepared. Its owner has the ids of whoever runs the test, and an empty
// home directory. It uses no cgroup and no login shell.
func newTestJob(t *testing.T) *job {
	t.Helper()
	root := t.TempDir()
	a := &Assignment{
		NodeConfig: NodeConfig{Dir: Dir(root + "/node"), Etc: root + "/etc", Sandbox: true},
		Run:        model.RunID{Job: model.PlainID(7), Number: 1},
		Cookie:     rand.Text(),
		Account: users.Account{
			Name:  "ann",
			UID:   uint32(os.Getuid()),
			GID:   uint32(os.Getgid()),
			Home:  root + "/home",
			Shell: "/bin/sh",
		},
	}
	a.Settings = config.Agent{Cgroups: "auto", TmpDir: root + "/tmp", ScriptTimeout: 60, KillTimeout: 60}
	check(t, json.Unmarshal([]byte(testLaunch), &a.Launch))
	a.Spec.WorkDir = root + "/work"
	dirs := []string{a.Etc, a.Account.Home, a.Settings.TmpDir, a.Spec.WorkDir}
	for _, dir := range append(dirs, a.Dir.Records(), a.Dir.Jobs(), a.Dir.Sockets(), a.Dir.Undelivered()) {
		check(t, os.MkdirAll(dir, 0o755))
	}
	check(t, a.Dir.CreateRecord(Record{Run: a.Run}))
	s := &supervisor{
		log:         slog.Default(),
		reports:     syncx.NewLatest[protocol.RunReport](),
		lastSIGTERM: syncx.NewLatest[time.Time](),
		aborted:     t.Context(),
		sharedDirs:  map[hostDir]bool{},
	}
	return s.newJob(a)
}

// addNode gives a job a further node.
func addNode(j *job, name string, cores, mem int64) {
	part := model.NodeResources{Node: name, Amounts: resource.Bundle{Cores: cores, Mem: mem}, Ranks: cores}
	j.NodeResources = append(j.NodeResources, part)
}

func setResource(j *job, name string, kind resource.Type, amount int64) {
	j.Spec.Resources = j.Spec.Resources.With(resource.Number(name, kind, amount))
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	if err != nil || string(got) != want {
		t.Errorf("%s has %q (%v), want %q", filepath.Base(path), got, err, want)
	}
}

// expectNames checks what a directory has in it.
func expectNames(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s has %q, want %q", filepath.Base(dir), got, want)
	}
}
