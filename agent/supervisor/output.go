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
	"purser/core/system"
)

// output is a job's two streams, which may be one file.
type output struct {
	stdout, stderr *os.File
	kept           []keptOutput
}

// keptOutput is a stream that is written on the node, because its own path could not be.
type keptOutput struct {
	stream model.Stream
	path   string
	why    error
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

func (j *job) isOneFile() bool {
	never := func(string) bool { return false }
	// A directory would give each stream a file of its own, so only a path that the node lacks counts.
	path := j.paths().Output(model.Stdout, never)
	return path == j.paths().Output(model.Stderr, never) && j.Account.Act(func() error { _, err := os.Stat(path); return err }) != nil
}

// openStream appends, so that two streams may share a file and a rerun adds to the first run's.
func (j *job) openStream(stream model.Stream) (file *os.File, err error) {
	// Without O_NONBLOCK, a named pipe with no reader would hold the job for ever.
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NONBLOCK | syscall.O_NOCTTY
	refusal := j.Account.Act(func() (err error) {
		if !j.Resumed && !j.paths().IsShared(stream, system.IsDir) {
			flags |= os.O_TRUNC
		}
		if file, err = os.OpenFile(j.paths().Output(stream, system.IsDir), flags, 0o666); err == nil {
			err = syscall.SetNonblock(int(file.Fd()), false)
		}
		return err
	})
	if refusal == nil {
		return file, nil
	}
	kept := filepath.Join(j.Dir.Undelivered(), FileName(j.Run)+"."+string(stream))
	j.output.kept = append(j.output.kept, keptOutput{stream, kept, refusal})
	var paths []string
	for _, each := range j.output.kept {
		paths = append(paths, each.path)
	}
	if err := j.Dir.Add(j.Run, Record{Kept: paths}); err != nil {
		return nil, err
	}
	return j.createOwn(kept, os.O_APPEND, 0o600)
}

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
