package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"purser/core/model"
	"purser/core/system"
)

// output is a job's two streams, which may be one file.
type output struct {
	stdout, stderr *os.File
	// remarks say where and why output was kept on the node.
	remarks []string
}

func (j *job) openOutput() (err error) {
	out := &j.output
	switch j.Job.Spec.Join {
	case "oe":
		out.stdout, err = j.openStream(model.Stdout)
		out.stderr = out.stdout
	case "eo":
		out.stderr, err = j.openStream(model.Stderr)
		out.stdout = out.stderr
	default:
		if out.stdout, err = j.openStream(model.Stdout); err == nil {
			out.stderr, err = j.openStream(model.Stderr)
		}
	}
	return err
}

// openStream appends, so that two streams may share a file and a rerun adds to the first run's.
func (j *job) openStream(stream model.Stream) (file *os.File, err error) {
	// Without O_NONBLOCK, a named pipe with no reader would hold the job for ever.
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NONBLOCK | syscall.O_NOCTTY
	if !j.Job.Resumed {
		flags |= os.O_TRUNC
	}
	refusal := j.Account.Act(func() (err error) {
		if file, err = os.OpenFile(j.paths().Output(stream, system.IsDir), flags, 0o666); err == nil {
			err = syscall.SetNonblock(int(file.Fd()), false)
		}
		return err
	})
	if refusal == nil {
		return file, nil
	}
	kept := filepath.Join(j.Dir.Undelivered(), fileName(j.Run)+"."+string(stream))
	j.output.remarks = append(j.output.remarks, fmt.Sprintf("output is kept in %s: %v", kept, refusal))
	return j.createOwn(kept, os.O_APPEND, 0o600)
}

func (j *job) paths() model.Paths {
	return model.Paths{Options: &j.Job.Spec.Options, ID: j.Run.Job, Server: j.Job.Server, Owner: j.Account.Name, Home: j.Account.Home}
}

// say adds a line to the job's standard error.
func (o *output) say(format string, args ...any) {
	if o.stderr != nil {
		// A full pipe must not hold up the job's end, and the job's comment says the same.
		_ = syscall.SetNonblock(int(o.stderr.Fd()), true)
		_, _ = syscall.Write(int(o.stderr.Fd()), fmt.Appendf(nil, format+"\n", args...))
	}
}

// close flushes a network file system, so that the output is whole before the job looks finished.
func (o *output) close() (remarks []string) {
	for _, file := range []*os.File{o.stdout, o.stderr} {
		if err := file.Close(); file != nil && err != nil && !errors.Is(err, os.ErrClosed) {
			o.remarks = append(o.remarks, "output may be incomplete: "+err.Error())
		}
	}
	return o.remarks
}
