package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol/transfer"
)

// output is a job's standard output and error, which may be one file.
type output struct {
	stdout, stderr *os.File
	spooled        []spooledOutput
}

// spooledOutput is a stream that is written on the node, because its path is on another host or could not be
// opened.
type spooledOutput struct {
	stream model.Stream
	path   string
}

// openOutput opens the job's standard output and error. An interactive job has neither.
func (j *job) openOutput() (err error) {
	out := &j.output
	switch {
	case j.Spec.Interactive:
		return nil
	case j.Spec.Join == "oe" || j.Spec.Join == "" && j.streamsShareFile():
		out.stdout, err = j.openStream(model.Stdout)
		out.stderr = out.stdout
		return err
	case j.Spec.Join == "eo":
		out.stderr, err = j.openStream(model.Stderr)
		out.stdout = out.stderr
		return err
	}
	out.stdout, err = j.openStream(model.Stdout)
	if err != nil {
		return err
	}
	out.stderr, err = j.openStream(model.Stderr)
	return err
}

// streamsShareFile reports whether both streams have the same path. If that names a directory, each has a file of
// its own.
func (j *job) streamsShareFile() (same bool) {
	// If the ids cannot be taken, opening each stream fails as well, and that error is reported.
	_ = j.Account.RunAs(func() error {
		same = j.paths().Output(model.Stdout, system.IsDir) == j.paths().Output(model.Stderr, system.IsDir)
		return nil
	})
	return same
}

// openInPlace opens a stream at its final path. It appends, so that array members can share a file, and a rerun
// adds to the first run's output. It must be called as the job's owner.
func (j *job) openInPlace(stream model.Stream, path string, how sharing) (*os.File, error) {
	// Make directories only on a file system that is known to be shared, or the user might never see them.
	if how == shared {
		if err := transfer.MakeDirs(filepath.Dir(path), j.umask()); err != nil {
			return nil, err
		}
	}
	// Without O_NONBLOCK, a named pipe with no reader would hold the job for ever.
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NONBLOCK | syscall.O_NOCTTY
	if !j.AppendOutput && !j.paths().IsShared(stream, system.IsDir) {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(path, flags, 0o666)
	if err != nil {
		return nil, err
	}
	return file, syscall.SetNonblock(int(file.Fd()), false)
}

// openStream opens a stream at its final path. If that cannot be done, the stream is spooled on the node until the job
// ends.
func (j *job) openStream(stream model.Stream) (*os.File, error) {
	path, how := j.locateOutput(stream)
	if how == notShared {
		return j.openSpooled(stream)
	}
	var file *os.File
	err := j.Account.RunAs(func() (err error) {
		file, err = j.openInPlace(stream, path, how)
		return err
	})
	if err != nil {
		return j.openSpooled(stream)
	}
	return file, nil
}

// openSpooled creates a stream's file in the node's spool. It records the path first, so that the agent can deliver the
// file if this process dies.
func (j *job) openSpooled(stream model.Stream) (*os.File, error) {
	path := filepath.Join(j.Dir.Undelivered(), FileName(j.Run)+"."+string(stream))
	j.output.spooled = append(j.output.spooled, spooledOutput{stream, path})
	var paths []string
	for _, spooled := range j.output.spooled {
		paths = append(paths, spooled.path)
	}
	if err := j.Dir.AppendRecord(j.Run, Record{SpooledOutput: paths}); err != nil {
		return nil, err
	}
	return j.createUserFile(path, os.O_APPEND, 0o600)
}

func (j *job) umask() os.FileMode { return os.FileMode(model.WithDefault(0o077, j.Spec.Umask)) }

// paths returns what is needed to expand the job's paths.
func (j *job) paths() model.Paths {
	return model.Paths{
		Options: &j.Spec.Model().Options,
		ID:      j.Run.Job,
		Server:  j.Server,
		Owner:   j.Account.Name,
		Home:    j.Account.Home,
	}
}

func (o *output) file(stream model.Stream) *os.File {
	if stream == model.Stdout {
		return o.stdout
	}
	return o.stderr
}

// discardOutput removes the output files that qsub -R names.
func (j *job) discardOutput() {
	out := &j.output
	for _, stream := range []model.Stream{model.Stdout, model.Stderr} {
		if !j.discards(stream) {
			continue
		}
		path := out.file(stream).Name()
		i := slices.IndexFunc(out.spooled, func(spooled spooledOutput) bool { return spooled.path == path })
		if i >= 0 {
			out.spooled = slices.Delete(out.spooled, i, i+1)
			j.addComment(os.Remove(path))
			continue
		}
		j.addComment(j.Account.RunAs(func() error {
			if !system.IsFile(path) || j.paths().IsShared(j.openedAs(stream), system.IsDir) {
				return nil
			}
			return os.Remove(path)
		}))
	}
}

// discards reports whether qsub -R removes a stream's file. A file that holds both streams is removed only if -R names
// both, or names the stream that -j joins them into.
func (j *job) discards(stream model.Stream) bool {
	out := &j.output
	if out.file(stream) == nil || !strings.Contains(j.Spec.Discard, string(stream)) {
		return false
	}
	if out.stdout.Name() != out.stderr.Name() {
		return true
	}
	return len(j.Spec.Discard) >= 2 || strings.HasPrefix(j.Spec.Join, string(stream))
}

// openedAs returns the stream whose path is used for the given one, which differs if -j joins them.
func (j *job) openedAs(stream model.Stream) model.Stream {
	if j.Spec.Join == "oe" || j.Spec.Join == "eo" {
		return model.Stream(j.Spec.Join[:1])
	}
	return stream
}

// writeStderr adds a line to the job's standard error.
func (o *output) writeStderr(line string) { writeLine(o.stderr, line) }

// writeLine adds a line to a file, which may be nil. It does not block, so that a full pipe cannot hold up the
// job's end.
func writeLine(file *os.File, line string) {
	if file != nil {
		_ = syscall.SetNonblock(int(file.Fd()), true)
		_, _ = syscall.Write(int(file.Fd()), []byte(line+"\n"))
	}
}

// close closes both streams. That flushes a network file system, so the output is whole before the job looks finished.
func (o *output) close() error {
	var lastErr error
	for _, file := range []*os.File{o.stdout, o.stderr} {
		if file == nil {
			continue
		}
		if err := file.Close(); err != nil && !errors.Is(err, os.ErrClosed) {
			lastErr = fmt.Errorf("output may be incomplete: %w", err)
		}
	}
	return lastErr
}
