package store

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"purser/core/model"
	"purser/core/state"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir, slog.New(slog.DiscardHandler))
	check(t, err)
	return s
}

func submit(t *testing.T, s *Store, script string) {
	t.Helper()
	blobs := model.Blobs{}
	spec := &model.Spec{Options: model.Options{Queue: "batch"}, Script: blobs.Add([]byte(script)), Environment: blobs.Add(nil)}
	results, err := s.Commit(blobs, state.Command{Submit: &state.Submit{Spec: spec}})
	check(t, err)
	check(t, results[0].Failure())
}

// filled has a snapshot, a shortened log, and entries after both.
func filled(t *testing.T) (dir string, records []byte) {
	dir = t.TempDir()
	s := open(t, dir)
	_, err := s.Commit(nil, state.Command{Init: &state.Init{Cluster: "c", Name: "head"}})
	check(t, err)
	for i := range trailingEntries + 20 {
		submit(t, s, fmt.Sprint("echo ", i))
	}
	check(t, s.Snapshot())
	submit(t, s, "echo last")
	records, err = json.Marshal(slices.Collect(s.View().Records()))
	check(t, err)
	check(t, s.Close())
	return dir, records
}

func TestReopensFromSnapshotAndLog(t *testing.T) {
	dir, want := filled(t)
	s := open(t, dir)
	defer s.Close()
	if got, _ := json.Marshal(slices.Collect(s.View().Records())); string(got) != string(want) {
		t.Fatal("the state differs after a restart")
	}
	for job := range s.View().Jobs.Values() {
		if script, err := s.Blob(job.Spec.Script); err != nil || model.HashOf(script) != job.Spec.Script {
			t.Fatalf("job %s has the script %q: %v", job.ID, script, err)
		}
	}
}

func TestDamageIsRefused(t *testing.T) {
	original, _ := filled(t)
	for name, damage := range map[string]func(dir string) error{
		"missing snapshot": func(dir string) error { return os.RemoveAll(filepath.Join(dir, "snapshots")) },
		"missing log":      func(dir string) error { return os.Remove(filepath.Join(dir, "raft.db")) },
		"short log":        func(dir string) error { return os.Truncate(filepath.Join(dir, "raft.db"), 20000) },
		"short snapshot": func(dir string) error {
			paths, _ := filepath.Glob(filepath.Join(dir, "snapshots", "*", "state.bin"))
			return os.Truncate(paths[0], 1000)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, os.CopyFS(dir, os.DirFS(original)))
			check(t, damage(dir))
			if _, err := Open(dir, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), dir) {
				t.Fatalf("Open gave %v", err)
			}
		})
	}
}

func TestNewerFormatsAreRefused(t *testing.T) {
	if _, err := decodeEntry([]byte{entryVersion + 1, 0, 0, 0, 0}); err == nil || !strings.Contains(err.Error(), "version") {
		t.Errorf("an entry gave %v", err)
	}
	if err := new(machine).restore(json.NewDecoder(strings.NewReader(`{"format":{"version":99}}`))); err == nil || !strings.Contains(err.Error(), "version 99") {
		t.Errorf("a snapshot gave %v", err)
	}
}
