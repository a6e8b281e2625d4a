package supervisor

import (
	"os"
	"slices"
	"sync"

	"purser/core/platform/json"
	"purser/core/protocol"
	"purser/core/protocol/stream"
)

// runSecret is the secret with which clients open streams. The head replaces it after a rotation of its authority.
type runSecret struct {
	mu sync.Mutex
	// replacement is nil while the launch's secret is in force.
	replacement *protocol.NewSecret
	// written is what the access file has. It is nil until there is such a file.
	written *stream.Access
}

// currentSecret returns the secret in force.
func (j *job) currentSecret() protocol.NewSecret {
	j.tasks.secret.mu.Lock()
	defer j.tasks.secret.mu.Unlock()
	return j.currentSecretLocked()
}

func (j *job) currentSecretLocked() protocol.NewSecret {
	if replacement := j.tasks.secret.replacement; replacement != nil {
		return *replacement
	}
	return protocol.NewSecret{Secret: j.Secret, Authority: j.Authority}
}

// createAccessFile writes the access file, with the secret in force.
func (j *job) createAccessFile(access stream.Access) error {
	j.tasks.secret.mu.Lock()
	defer j.tasks.secret.mu.Unlock()
	access.Secret = j.currentSecretLocked().Secret
	if err := j.writeAccess(accessFile, access); err != nil {
		return err
	}
	j.tasks.secret.written = &access
	return nil
}

func (j *job) writeAccess(name string, access stream.Access) error {
	text, err := json.Marshal(access)
	if err != nil {
		return err
	}
	return j.writeUserFile(name, text, 0o400)
}

// replaceSecret puts a new secret in force, if next is not nil. Streams that are open stay open.
func (j *job) replaceSecret(next *protocol.NewSecret) {
	if next == nil {
		return
	}
	if err := j.recordSignature(next.Signature); err != nil {
		j.log.Error("cannot record a job's new signature; a restore may end the job", "run", j.Run, "error", err)
	}
	j.tasks.secret.mu.Lock()
	defer j.tasks.secret.mu.Unlock()
	// The run's other nodes change now, so this one does too, even if the file cannot be written.
	j.tasks.secret.replacement = next
	j.reports.Changed.Notify()
	access := j.tasks.secret.written
	if access == nil {
		return
	}
	access.Secret = next.Secret
	const newFile = accessFile + ".new"
	err := j.writeAccess(newFile, *access)
	if err == nil {
		err = os.Rename(j.filePath(newFile), j.filePath(accessFile))
	}
	if err != nil {
		_ = os.Remove(j.filePath(newFile)) // It may not exist.
		j.log.Error("cannot give a job its new secret; it cannot start further tasks", "run", j.Run, "error", err)
	}
}

// recordSignature adds a signature to the launch in the run's record, so that a restored head with that authority
// adopts the run.
func (j *job) recordSignature(signature protocol.LaunchSignature) error {
	record, err := j.Dir.ReadRecord(j.Run)
	if err != nil {
		return err
	}
	launch := record.Launch
	if launch == nil || slices.Contains(launch.LaterSignatures, signature) {
		return nil
	}
	launch.LaterSignatures = append(launch.LaterSignatures, signature)
	return j.Dir.AppendRecord(j.Run, Record{Launch: launch})
}
