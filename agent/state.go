package agent

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"purser/agent/runs"
	"purser/core/platform/json"
	"purser/core/platform/system"
	"purser/core/protocol"
)

// savedState is what an agent keeps on disk, apart from its identity and the records of its runs.
type savedState struct {
	StateID string `json:"memory"`
	// Position is the head's log position when the node last saw a new leader.
	Position protocol.LogPosition `json:"stamp"`
}

func (a *agent) statePath() string { return filepath.Join(string(a.dir), "stamp.json") }

// saveState durably writes the savedState.
func (a *agent) saveState(position protocol.LogPosition) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.saveStateLocked(position)
}

func (a *agent) saveStateLocked(position protocol.LogPosition) error {
	text, err := json.Marshal(savedState{StateID: a.stateID, Position: position})
	if err != nil {
		return err
	}
	return system.WriteFile(a.statePath(), text)
}

// loadState reads the savedState. It returns the zero value if there is none.
func (a *agent) loadState() (savedState, error) {
	var saved savedState
	text, err := os.ReadFile(a.statePath())
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	if err != nil {
		return saved, err
	}
	err = json.Unmarshal(text, &saved)
	return saved, err
}

func readKernelBoot() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

// bootIDLocked returns a text that changes whenever the node may have forgotten its runs.
func (a *agent) bootIDLocked() string { return a.kernelBoot + "/" + a.stateID }

// recoverRuns loads the node's state, and starts the manager with the runs that an earlier agent left.
func (a *agent) recoverRuns() (err error) {
	a.kernelBoot, err = readKernelBoot()
	if err != nil {
		return err
	}
	saved, err := a.loadState()
	if err != nil {
		return err
	}
	a.stateID = saved.StateID
	position := saved.Position
	if position.Cluster != a.identity.Cluster {
		a.stateID = rand.Text()
		position = protocol.LogPosition{Cluster: a.identity.Cluster}
		if err := a.saveState(position); err != nil {
			return err
		}
	}
	records, err := a.dir.ReadRecords(true)
	if err != nil {
		return err
	}
	if err := a.dir.RemoveDeadSockets(records, a.kernelBoot); err != nil {
		a.log.Warn("cannot remove the sockets of dead supervisors", "error", err)
	}
	for _, record := range records {
		if record.MayBeRunning(a.kernelBoot) {
			a.memory.add(record, time.Time{})
		}
	}
	a.runs = runs.NewManager(host{a.dir, a}, a.log, a.kernelBoot, position, records)
	return nil
}
