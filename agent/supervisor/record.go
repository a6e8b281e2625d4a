package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"purser/agent/cgroup"
	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/users"
	"purser/core/protocol"
)

const recordVersion = 1

// Dir is a node's state directory.
type Dir string

// Records returns the directory that has a Record for each run whose end the head has not committed.
func (d Dir) Records() string { return filepath.Join(string(d), "runs") }

// Jobs returns the directory that has each run's script and node file.
func (d Dir) Jobs() string { return filepath.Join(string(d), "jobs") }

// Sockets returns the directory that has a socket for each supervisor.
func (d Dir) Sockets() string { return filepath.Join(string(d), "supervisors") }

// Undelivered returns the directory for output that cannot be written where the user wants it.
func (d Dir) Undelivered() string { return filepath.Join(string(d), "undelivered") }

// JobOwners returns the directory that has an empty file for each user who has had a job on the node.
func (d Dir) JobOwners() string { return filepath.Join(string(d), "owners") }

// Launcher returns the path of a link to the binary, which MPI runs in place of ssh.
func (d Dir) Launcher() string { return filepath.Join(string(d), "bin", "pbs_rsh") }

// FileName returns the name of a run's files and cgroup. It has no brackets, which scripts would have to quote.
func FileName(run model.RunID) string {
	return strings.Replace(strings.Replace(run.String(), "[", "-", 1), "]", "", 1)
}

func (d Dir) recordPath(run model.RunID) string { return filepath.Join(d.Records(), FileName(run)) }

func (d Dir) jobPath(run model.RunID) string { return filepath.Join(d.Jobs(), FileName(run)) }

// Record is what a node has on disk about a run. Its file consists of lines of JSON, each of which adds fields, so
// that a crash can damage only the last.
type Record struct {
	Version   int                 `json:"version,omitempty"`
	Run       model.RunID         `json:"run,omitzero"`
	Resources model.NodeResources `json:"share,omitzero"`
	// Position is the head's log position in the message that launched the run.
	Position protocol.LogPosition `json:"stamp,omitzero"`
	// Launch is kept, without its secret, for a head that has been restored from a backup.
	Launch *protocol.Launch `json:"launch,omitempty"`
	// Boot is the kernel's boot id. Process ids mean nothing under another.
	Boot string `json:"boot,omitempty"`
	// Supervisor is the name of the supervisor's socket.
	Supervisor    string `json:"supervisor,omitempty"`
	SupervisorPID int    `json:"supervisor_pid,omitempty"`
	// Cookie is in the environment of the job's processes.
	Cookie  string         `json:"cookie,omitempty"`
	Account *users.Account `json:"account,omitempty"`
	Group   *cgroup.Group  `json:"group,omitempty"`
	TmpDir  string         `json:"tmp_dir,omitempty"`
	// Sister is true on all of a job's nodes but the first.
	Sister bool `json:"sister,omitempty"`
	// SpooledOutput lists the output files that have yet to be delivered.
	SpooledOutput []string  `json:"kept,omitempty"`
	Epilogue      *Epilogue `json:"epilogue,omitempty"`
	// Begun is written before the job's first process can exist.
	Begun   bool `json:"begun,omitempty"`
	Session int  `json:"session,omitempty"`
	// Frozen and Walltime are as last reported.
	Frozen   *int           `json:"frozen,omitempty"`
	Walltime int64          `json:"walltime,omitempty"`
	Outcome  *model.Outcome `json:"outcome,omitempty"`
	// Abandoned is the outcome of a run that its supervisor has left to the agent, because a file system hangs.
	Abandoned *model.Outcome `json:"abandoned,omitempty"`
}

// Report returns what a new agent can report on a run before its supervisor has answered. This must be accurate,
// because a restored head relies on the first report that it gets.
func (r Record) Report() protocol.RunReport {
	frozen := model.WithDefault(0, r.Frozen)
	return protocol.RunReport{Run: r.Run, Session: r.Session, Frozen: frozen, Walltime: r.Walltime}
}

// MayBeRunning reports whether the run has no recorded end, and began under the given boot of the kernel.
func (r Record) MayBeRunning(boot string) bool {
	return r.Outcome == nil && r.Abandoned == nil && r.Boot == boot
}

// Epilogue says how to run root's epilogue for a run. Path is empty once that has been done.
type Epilogue struct {
	Path    string         `json:"path"`
	Args    []string       `json:"args,omitempty"`
	Env     []string       `json:"env,omitempty"`
	Timeout config.Seconds `json:"timeout,omitempty"`
}

// CreateRecord starts a run's record. It needs no sync: only a reboot could lose the record, and after one the head
// counts every unreported run as lost.
func (d Dir) CreateRecord(r Record) error {
	r.Version = recordVersion
	return d.writeRecord(r.Run, r, os.O_CREATE|os.O_EXCL)
}

// AppendRecord adds the fields that are set to a run's record.
func (d Dir) AppendRecord(run model.RunID, fields Record) error { return d.writeRecord(run, fields, 0) }

func (d Dir) writeRecord(run model.RunID, fields Record, flags int) error {
	// The end of a job that ran for over a second is synced, so that a power cut cannot make it run again.
	if end := fields.Outcome; end != nil && end.Usage != nil && end.Usage.WallMillis > 1000 {
		flags |= os.O_SYNC
	}
	line, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return writeFile(d.recordPath(run), os.O_APPEND|flags, append(line, '\n'), nil)
}

// ReadRecord returns a run's record.
func (d Dir) ReadRecord(run model.RunID) (Record, error) { return readRecord(d.recordPath(run)) }

// readRecord merges the lines of a record, up to the first damaged one.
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

// ReadRecords returns the records of all runs. It skips those that lack even a first line, since nothing can be
// running under them, and with removeEmpty it removes them.
func (d Dir) ReadRecords(removeEmpty bool) (records []Record, err error) {
	entries, err := os.ReadDir(d.Records())
	for _, entry := range entries {
		path := filepath.Join(d.Records(), entry.Name())
		record, readErr := readRecord(path)
		switch {
		case errors.Is(readErr, fs.ErrNotExist):
		case readErr != nil:
			return nil, readErr
		case record.Version != 0:
			records = append(records, record)
		case removeEmpty:
			err = errors.Join(err, os.Remove(path))
		}
	}
	return records, err
}

// RemoveRun removes a run's files and its record. It may be repeated.
func (d Dir) RemoveRun(run model.RunID) error {
	return errors.Join(d.removeJobFiles(run), os.RemoveAll(d.recordPath(run)))
}
