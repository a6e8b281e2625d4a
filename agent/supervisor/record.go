package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"purser/agent/cgroup"
	"purser/core/config"
	"purser/core/link"
	"purser/core/model"
	"purser/core/users"
)

const recordVersion = 1

// Dir is a node's state directory.
type Dir string

// Records holds a Record for each run whose end the head has not committed.
func (d Dir) Records() string { return filepath.Join(string(d), "runs") }

// Jobs holds each run's script and node file.
func (d Dir) Jobs() string { return filepath.Join(string(d), "jobs") }

// Sockets holds one for each supervisor.
func (d Dir) Sockets() string { return filepath.Join(string(d), "supervisors") }

// Undelivered holds output that could not be written where it was wanted.
func (d Dir) Undelivered() string { return filepath.Join(string(d), "undelivered") }

// Launcher is a link to the binary, which MPI runs in place of ssh.
func (d Dir) Launcher() string { return filepath.Join(string(d), "bin", "pbs_rsh") }

// FileName has no brackets, which scripts would have to quote.
func FileName(run model.RunID) string {
	return strings.Replace(strings.Replace(run.String(), "[", "-", 1), "]", "", 1)
}

func (d Dir) record(run model.RunID) string { return filepath.Join(d.Records(), FileName(run)) }

func (d Dir) job(run model.RunID) string { return filepath.Join(d.Jobs(), FileName(run)) }

// Record is what a node knows of a run. Its file is lines of JSON, each adding
// fields, so that a crash can damage only the last.
type Record struct {
	Version int         `json:"version,omitempty"`
	Run     model.RunID `json:"run,omitzero"`
	Share   model.Share `json:"share,omitzero"`
	Stamp   link.Stamp  `json:"stamp,omitzero"`
	// Launch, without its secret, is for a head that has been restored.
	Launch *link.Launch `json:"launch,omitempty"`
	// Boot is the kernel's boot id. Process ids mean nothing under another.
	Boot          string `json:"boot,omitempty"`
	Supervisor    string `json:"supervisor,omitempty"`
	SupervisorPID int    `json:"supervisor_pid,omitempty"`
	// Cookie is in the environment of the job's processes.
	Cookie  string         `json:"cookie,omitempty"`
	Account *users.Account `json:"account,omitempty"`
	Group   *cgroup.Group  `json:"group,omitempty"`
	TmpDir  string         `json:"tmp_dir,omitempty"`
	// Sister is true on all of a job's nodes but the first.
	Sister bool `json:"sister,omitempty"`
	// Kept is output that has yet to be carried to where it belongs.
	Kept     []string  `json:"kept,omitempty"`
	Epilogue *Epilogue `json:"epilogue,omitempty"`
	// Begun is written before the job's first process can exist.
	Begun   bool `json:"begun,omitempty"`
	Session int  `json:"session,omitempty"`
	// Frozen and Walltime are as last reported.
	Frozen   *int           `json:"frozen,omitempty"`
	Walltime int64          `json:"walltime,omitempty"`
	Outcome  *model.Outcome `json:"outcome,omitempty"`
}

// Report is what a new agent can say of a run before the supervisor has spoken. A restored head goes by its first word.
func (r Record) Report() link.RunReport {
	return link.RunReport{Run: r.Run, Session: r.Session, Frozen: model.Or(0, r.Frozen), Walltime: r.Walltime}
}

// MayRun is false if the run has ended, or began before the kernel's present boot.
func (r Record) MayRun(boot string) bool { return r.Outcome == nil && r.Boot == boot }

// Epilogue is how to run one. Path is empty once it has been run.
type Epilogue struct {
	Path    string         `json:"path"`
	Args    []string       `json:"args,omitempty"`
	Env     []string       `json:"env,omitempty"`
	Timeout config.Seconds `json:"timeout,omitempty"`
}

// Create starts a run's record. It needs no sync: only a reboot could lose it,
// and after one the head counts every unreported run as lost.
func (d Dir) Create(r Record) error {
	r.Version = recordVersion
	return d.write(r.Run, r, os.O_CREATE|os.O_EXCL)
}

// Add appends the fields that are set.
func (d Dir) Add(run model.RunID, fields Record) error { return d.write(run, fields, 0) }

func (d Dir) write(run model.RunID, fields Record, flags int) error {
	// The end of a long job is worth a sync, lest a power cut make it run again.
	if end := fields.Outcome; end != nil && end.Usage != nil && end.Usage.WallMillis > 1000 {
		flags |= os.O_SYNC
	}
	line, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return put(d.record(run), os.O_APPEND|flags, append(line, '\n'), nil)
}

// Read returns a run's record.
func (d Dir) Read(run model.RunID) (Record, error) { return readRecord(d.record(run)) }

func readRecord(path string) (r Record, err error) {
	text, err := os.ReadFile(path)
	for line := range bytes.Lines(text) {
		if json.Unmarshal(line, &r) != nil {
			break
		}
	}
	if r.Version > recordVersion {
		err = fmt.Errorf("%s: %w", path, model.NewerFormat(r.Version, recordVersion))
	}
	return r, err
}

// ReadAll skips records that lack even a first line, under which nothing can be running. With tidy, it removes them.
func (d Dir) ReadAll(tidy bool) (records []Record, err error) {
	entries, err := os.ReadDir(d.Records())
	for _, entry := range entries {
		path := filepath.Join(d.Records(), entry.Name())
		switch record, readErr := readRecord(path); {
		case errors.Is(readErr, fs.ErrNotExist):
		case readErr != nil:
			return nil, readErr
		case record.Version != 0:
			records = append(records, record)
		case tidy:
			err = errors.Join(err, os.Remove(path))
		}
	}
	return records, err
}

// Forget removes all trace of a run. It may be repeated.
func (d Dir) Forget(run model.RunID) error {
	return errors.Join(d.removeJob(run), os.RemoveAll(d.record(run)))
}
