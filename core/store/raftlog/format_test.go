package raftlog

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"purser/core/model"
	"purser/core/state"
)

// openAtOldestFormat returns a new store that writes as a head does whose peers have not been upgraded.
func openAtOldestFormat(t *testing.T, dir string) *Store {
	t.Helper()
	s := open(t, dir)
	s.minFormat = 0
	_, err := s.Commit(nil, state.Command{Op: &state.Init{Cluster: "c", Name: "head"}})
	check(t, err)
	submit(t, s, "echo first")
	return s
}

// expectFormat checks the format level, and the formats of the last log entry and of an export.
func expectFormat(t *testing.T, s *Store, want int) {
	t.Helper()
	var log raft.Log
	check(t, s.entries.GetLog(s.View().Index, &log))
	var exported bytes.Buffer
	_, err := s.Export(&exported)
	check(t, err)
	var first snapshotLine
	check(t, readLine(bufio.NewReader(&exported), &first))
	if s.View().FormatLevel() != want || int(log.Data[0]) != want || first.Header.Version != want {
		t.Errorf("the level is %d, the last entry has format %d and an export %d; want %d",
			s.View().FormatLevel(), log.Data[0], first.Header.Version, want)
	}
}

func TestTheFormatStaysUntilItIsRaised(t *testing.T) {
	s := openAtOldestFormat(t, t.TempDir())
	defer s.Close()
	expectFormat(t, s, state.OldestFormat)
	newer := state.Command{Op: &state.MailSent{}}
	if _, err := s.Commit(nil, newer); !model.HasCode(err, model.Unsupported) {
		t.Errorf("a command of a newer format gave %v", err)
	}
	if _, err := s.CommitReport(newer); !model.HasCode(err, model.Unsupported) {
		t.Errorf("a report of a newer format gave %v", err)
	}

	check(t, s.RaiseFormat())
	_, err := s.Commit(nil, newer)
	check(t, err)
	expectFormat(t, s, state.LatestFormat)
}

func TestTheOnlyHeadRaisesTheFormatWithItsFirstCommit(t *testing.T) {
	dir := t.TempDir()
	s := openAtOldestFormat(t, dir)
	check(t, s.Snapshot())
	check(t, s.Close())
	s = open(t, dir)
	defer s.Close()
	if level := s.View().FormatLevel(); level != state.OldestFormat {
		t.Errorf("opening the store has raised the level to %d", level)
	}
	submit(t, s, "echo second")
	expectFormat(t, s, state.LatestFormat)
}

func TestAnEntryHasTheHighestFormatOfItsRequests(t *testing.T) {
	batch := []request{{entry: entry{Format: 2}}, {entry: entry{Format: 3}}, {entry: entry{Format: 2}}}
	if got := mergeRequests(batch, 2, 0).Format; got != 3 {
		t.Errorf("got the format %d", got)
	}
}

func TestUnknownFormatsAreRefusedByName(t *testing.T) {
	for version, want := range map[byte]string{
		1:  "version 1, which is older than the first release",
		99: "version 99, and this release reads",
	} {
		_, err := decodeEntry([]byte{version, 0, 0, 0, 0})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("an entry of version %d gave %v", version, err)
		}
		header := fmt.Sprintf(`{"format":{"version":%d}}`, version)
		err = newMachine(nil).restore(strings.NewReader(header))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a snapshot of version %d gave %v", version, err)
		}
	}
}
