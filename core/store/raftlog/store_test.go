package raftlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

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
	spec := &model.Spec{
		Options:     model.Options{Queue: "batch"},
		Script:      blobs.Add([]byte(script)),
		Environment: blobs.Add(nil),
	}
	results, err := s.Commit(blobs, state.Command{Op: &state.Submit{Spec: spec}})
	check(t, err)
	check(t, results[0].Failure())
}

// filledDir returns a store that has a snapshot, a shortened log, and entries after both.
func filledDir(t *testing.T) (dir string, records []byte) {
	dir = t.TempDir()
	s := open(t, dir)
	_, err := s.Commit(nil, state.Command{Op: &state.Init{Cluster: "c", Name: "head"}})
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
	dir, want := filledDir(t)
	s := open(t, dir)
	defer s.Close()
	if got, _ := json.Marshal(slices.Collect(s.View().Records())); string(got) != string(want) {
		t.Fatal("the state differs after a restart")
	}
	checkScripts(t, s)
}

func checkScripts(t *testing.T, s *Store) {
	t.Helper()
	for job := range s.View().Jobs.Values() {
		if script, err := s.Blob(job.Spec.Script); err != nil || model.HashOf(script) != job.Spec.Script {
			t.Fatalf("job %s has the script %q: %v", job.ID, script, err)
		}
	}
}

func TestDamageIsRefused(t *testing.T) {
	original, _ := filledDir(t)
	for name, damage := range map[string]func(dir string) error{
		"missing snapshot": func(dir string) error { return os.RemoveAll(filepath.Join(dir, "snapshots")) },
		"missing log":      func(dir string) error { return os.Remove(filepath.Join(dir, "raft.db")) },
		"short log":        func(dir string) error { return os.Truncate(filepath.Join(dir, "raft.db"), 20000) },
		"missing scripts":  func(dir string) error { return os.RemoveAll(filepath.Join(dir, "blobs")) },
		"short scripts": func(dir string) error {
			paths, _ := filepath.Glob(filepath.Join(dir, "blobs", "*[0-9]"))
			return os.Truncate(paths[0], 1000)
		},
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

// Some scripts come again after their jobs have gone, when only a sweep is left to drop them.
func TestSweepsKeepWhatIsNamedAndNoMore(t *testing.T) {
	dir, _ := filledDir(t)
	random := rand.New(rand.NewPCG(1, 2))
	padding := strings.Repeat("x", 20<<10)
	for round := range 12 {
		s := open(t, dir)
		for step := range 60 {
			submit(t, s, fmt.Sprint(padding, 10*round+random.IntN(40)))
			if step%20 == 10 {
				ids := slices.DeleteFunc(
					slices.Collect(s.View().Jobs.Keys()),
					func(model.JobID) bool { return random.IntN(10) == 0 },
				)
				_, err := s.Commit(
					nil,
					state.Command{Op: &state.Control{Action: state.Delete, Jobs: ids, Operator: true}},
					state.Command{Op: &state.Archive{Through: 1 << 40}},
				)
				check(t, err)
			} else if random.IntN(15) == 0 {
				check(t, s.Snapshot())
			}
			checkScripts(t, s)
		}
		if held := s.machine.blobs.totalSize(); held > 100*int64(len(padding)) {
			t.Fatalf("%d bytes are held for %d jobs", held, s.View().Jobs.Len())
		}
		check(t, s.Close())
	}
}

func TestASnapshotForAnotherHeadHasTheScripts(t *testing.T) {
	dir, _ := filledDir(t)
	s := open(t, dir)
	other := open(t, t.TempDir())
	defer s.Close()
	defer other.Close()
	saved, err := s.snapshots.List()
	check(t, err)
	meta, source, err := snapshotsWithBlobs{s.snapshots, s.machine.blobs}.Open(saved[0].ID)
	check(t, err)
	sent, err := io.ReadAll(source)
	check(t, err)
	if int64(len(sent)) != meta.Size {
		t.Fatalf("%d bytes are announced, and %d sent", meta.Size, len(sent))
	}
	check(t, other.machine.restore(bytes.NewReader(sent)))
	checkScripts(t, other)
	if other.View().Jobs.Len() != s.View().Jobs.Len()-1 {
		t.Fatalf("%d jobs have arrived", other.View().Jobs.Len())
	}
}

func TestADamagedScriptStopsABackupUntilItComesAgain(t *testing.T) {
	dir, _ := filledDir(t)
	packs, _ := filepath.Glob(filepath.Join(dir, "blobs", "*[0-9]"))
	whole, err := os.ReadFile(packs[0])
	check(t, err)
	check(t, os.WriteFile(packs[0], bytes.Replace(whole, []byte("echo 100"), []byte("echo 1OO"), 1), 0o600))
	s := open(t, dir)
	if _, err := s.Export(io.Discard); err == nil || !strings.Contains(err.Error(), "job 100 ") {
		t.Errorf("the export gave %v", err)
	}
	submit(t, s, "echo 100")
	check(t, s.Snapshot())
	check(t, s.Close())
	s = open(t, dir)
	defer s.Close()
	checkScripts(t, s)
	_, err = s.Export(io.Discard)
	check(t, err)
}

func TestAnArraysDamagedEarlierEnvironmentStopsABackup(t *testing.T) {
	dir := t.TempDir()
	blobs := model.Blobs{}
	s := open(t, dir)
	spec := func(environment string) *model.Spec {
		return &model.Spec{
			Options:     model.Options{Queue: "batch"},
			Script:      blobs.Add(nil),
			Environment: blobs.Add([]byte(environment)),
		}
	}
	array, err := model.ParseArray("1-3")
	check(t, err)
	array.DeletedBeforeAlter = []model.DeletedMembers{{Count: 1, Spec: spec("WHEN=before")}}
	_, err = s.Commit(
		blobs,
		state.Command{Op: &state.Init{Cluster: "c", Name: "head"}},
		state.Command{Op: &state.Submit{Spec: spec("WHEN=after"), Array: array}},
	)
	check(t, err)
	check(t, s.Snapshot())
	check(t, s.Close())
	packs, _ := filepath.Glob(filepath.Join(dir, "blobs", "*[0-9]"))
	whole, err := os.ReadFile(packs[0])
	check(t, err)
	check(t, os.WriteFile(packs[0], bytes.Replace(whole, []byte("before"), []byte("bef0re"), 1), 0o600))
	s = open(t, dir)
	defer s.Close()
	if _, err := s.Export(io.Discard); err == nil || !strings.Contains(err.Error(), "[] is damaged") {
		t.Errorf("the export gave %v", err)
	}
}

func TestACommitThatAFullDiskRefusesNeverTakesEffect(t *testing.T) {
	var original syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	for range 8 {
		s := open(t, t.TempDir())
		_, err := s.Commit(nil, state.Command{Op: &state.Init{Cluster: "c", Name: "head"}})
		check(t, err)
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: original.Max}))
		var acknowledged atomic.Int64
		var submitters sync.WaitGroup
		for range 6 {
			submitters.Go(func() {
				blobs := model.Blobs{}
				for {
					spec := &model.Spec{
						Options:     model.Options{Queue: "batch"},
						Script:      blobs.Add(make([]byte, 4000)),
						Environment: blobs.Add(nil),
					}
					if _, err := s.Commit(blobs, state.Command{Op: &state.Submit{Spec: spec}}); err != nil {
						return
					}
					acknowledged.Add(1)
				}
			})
		}
		submitters.Wait()
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original))
		// The head applies all of its log once it has elected itself again.
		for s.raft.Barrier(0).Error() != nil {
			time.Sleep(10 * time.Millisecond)
		}
		if jobs := s.View().Jobs.Len(); jobs == 0 || int64(jobs) != acknowledged.Load() {
			t.Errorf("%d jobs were acknowledged, and there are %d", acknowledged.Load(), jobs)
		}
		check(t, s.Close())
	}
}
