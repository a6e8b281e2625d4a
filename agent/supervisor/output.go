package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"purser/core/carry"
	"purser/core/model"
	"purser/core/system"
)

// output is a job's two streams, which may be one file.
type output struct {
	stdout, stderr *os.File
	kept           []keptOutput
}

// keptOutput is a stream that is written on the node, because its own path could not be, or is on another host.
type keptOutput struct {
	stream model.Stream
	path   string
}

func (j *job) openOutput() (err error) {
	out := &j.output
	switch {
	case j.Spec.Interactive:
	case j.Spec.Join == "oe" || j.Spec.Join == "" && j.isOneFile():
		out.stdout, err = j.openStream(model.Stdout)
		out.stderr = out.stdout
	case j.Spec.Join == "eo":
		out.stderr, err = j.openStream(model.Stderr)
		out.stdout = out.stderr
	default:
		if out.stdout, err = j.openStream(model.Stdout); err == nil {
			out.stderr, err = j.openStream(model.Stderr)
		}
	}
	return err
}

// isOneFile is false of a directory, which gives each stream a file of its own.
func (j *job) isOneFile() (same bool) {
	// If this fails, so does the opening of each stream.
	_ = j.Account.Act(func() error {
		same = j.paths().Output(model.Stdout, system.IsDir) == j.paths().Output(model.Stderr, system.IsDir)
		return nil
	})
	return same
}

// openInPlace appends, so that members may share a file and a rerun adds to the first run's.
func (j *job) openInPlace(stream model.Stream, path string, how sharing) (*os.File, error) {
	// Unless the file system is known to be shared, a directory made here might be one that the user never sees.
	if how == shared {
		if err := carry.MakeDirs(filepath.Dir(path), j.umask()); err != nil {
			return nil, err
		}
	}
	// Without O_NONBLOCK, a named pipe with no reader would hold the job for ever.
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NONBLOCK | syscall.O_NOCTTY
	if !j.Resumed && !j.paths().IsShared(stream, system.IsDir) {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(path, flags, 0o666)
	if err != nil {
		return nil, err
	}
	return file, syscall.SetNonblock(int(file.Fd()), false)
}

// openStream keeps the stream on the node until the job ends, if it cannot be written in place.
func (j *job) openStream(stream model.Stream) (file *os.File, err error) {
	path, how := j.locateOutput(stream)
	if how != separate {
		refusal := j.Account.Act(func() (err error) {
			file, err = j.openInPlace(stream, path, how)
			return err
		})
		if refusal == nil {
			return file, nil
		}
	}
	kept := filepath.Join(j.Dir.Undelivered(), FileName(j.Run)+"."+string(stream))
	j.output.kept = append(j.output.kept, keptOutput{stream, kept})
	var paths []string
	for _, each := range j.output.kept {
		paths = append(paths, each.path)
	}
	if err := j.Dir.Add(j.Run, Record{Kept: paths}); err != nil {
		return nil, err
	}
	return j.createOwn(kept, os.O_APPEND, 0o600)
}

func (j *job) umask() os.FileMode { return os.FileMode(model.Or(0o077, j.Spec.Umask)) }

func (j *job) paths() model.Paths {
	return model.Paths{Options: &j.Spec.Options, ID: j.Run.Job, Server: j.Server, Owner: j.Account.Name, Home: j.Account.Home}
}

func (o *output) file(stream model.Stream) *os.File {
	if stream == model.Stdout {
		return o.stdout
	}
	return o.stderr
}

// discardOutput is qsub -R. A file that both streams share goes only if both are named, or the one that -j joins them in.
func (j *job) discardOutput() {
	out := &j.output
	for _, stream := range []model.Stream{model.Stdout, model.Stderr} {
		file := out.file(stream)
		if file == nil || !strings.Contains(j.Spec.Discard, string(stream)) || out.stdout.Name() == out.stderr.Name() && len(j.Spec.Discard) < 2 && !strings.HasPrefix(j.Spec.Join, string(stream)) {
			continue
		}
		if i := slices.IndexFunc(out.kept, func(kept keptOutput) bool { return kept.path == file.Name() }); i >= 0 {
			out.kept = slices.Delete(out.kept, i, i+1)
			j.remark(os.Remove(file.Name()))
			continue
		}
		j.remark(j.Account.Act(func() error {
			if !system.IsFile(file.Name()) || j.paths().IsShared(j.openedAs(stream), system.IsDir) {
				return nil
			}
			return os.Remove(file.Name())
		}))
	}
}

// openedAs is the stream whose path a joined one has.
func (j *job) openedAs(stream model.Stream) model.Stream {
	if j.Spec.Join == "oe" || j.Spec.Join == "eo" {
		return model.Stream(j.Spec.Join[:1])
	}
	return stream
}

// say adds a line to the job's standard error.
func (o *output) say(line string) { write(o.stderr, line) }

// write does not let a full pipe hold up the job's end. The file may be nil.
func write(file *os.File, line string) {
	if file != nil {
		_ = syscall.SetNonblock(int(file.Fd()), true)
		_, _ = syscall.Write(int(file.Fd()), []byte(line+"\n"))
	}
}

// close flushes a network file system, so that the output is whole before the job looks finished.
func (o *output) close() (failure error) {
	for _, file := range []*os.File{o.stdout, o.stderr} {
		if err := file.Close(); file != nil && err != nil && !errors.Is(err, os.ErrClosed) {
			failure = fmt.Errorf("output may be incomplete: %w", err)
		}
	}
	return failure
}
