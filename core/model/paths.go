package model

import (
	"cmp"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// Stream is a job's standard output or standard error.
type Stream string

// The streams, with the letters that -j and -k use.
const (
	Stdout Stream = "o"
	Stderr Stream = "e"
)

// Naming is a convention for the names of output files.
type Naming string

// Dashed is TORQUE's convention: it gives job.o12-3, and expands variables in paths. Dotted is OpenPBS's: it gives
// job.o12.3 or DIR/12[3].head.OU, and expands only ^array_index^.
const (
	Dashed Naming = ""
	Dotted Naming = "dotted"
)

const indexMark = "^array_index^"

// Paths computes the paths of one job's files, in the same way on every host.
type Paths struct {
	*Options
	ID            JobID
	Server, Owner string
	// Home is the owner's home directory on the host that will use the path, or "$HOME" if the path is only shown.
	Home string
}

// Expand fills in ~/ and the variables that describe the job, and leaves any other $ as it is.
func (p Paths) Expand(text string) string {
	if rest, found := strings.CutPrefix(text, "~/"); found {
		text = "$HOME/" + rest
	}
	if !strings.ContainsAny(text, "$^") {
		return text
	}
	known := map[string]string{
		"HOME":          p.Home,
		"PBS_O_HOME":    p.Home,
		"USER":          p.Owner,
		"PBS_O_LOGNAME": p.Owner,
		"PBS_JOBID":     p.ID.On(p.Server),
		"PBS_JOBNAME":   p.Name,
		"PBS_QUEUE":     p.Queue,
		"PBS_O_QUEUE":   p.Queue,
		"PBS_O_WORKDIR": p.WorkDir,
	}
	index := strconv.Itoa(p.ID.Index)
	if p.ID.IsMember() {
		known["PBS_JOBNAME"] += "-" + index
		known["PBS_ARRAYID"] = index
		known["PBS_ARRAY_INDEX"] = index
		known["array_index"] = index
	}
	return regexp.MustCompile(`\$\{\w+\}|\$\w+|\^array_index\^`).ReplaceAllStringFunc(text, func(use string) string {
		if value, found := known[strings.Trim(use, "${}^")]; found {
			return value
		}
		return use
	})
}

// Within expands a path and, if it is relative, resolves it against dir.
func (p Paths) Within(dir, text string) string {
	text = p.Expand(text)
	if path.IsAbs(text) || strings.HasPrefix(text, "$HOME/") {
		return text
	}
	return strings.TrimSuffix(dir, "/") + "/" + text
}

// Output returns the path of a stream's output file. It calls isDir to learn whether a path that does not end in a
// slash is a directory.
func (p Paths) Output(stream Stream, isDir func(string) bool) string {
	given := p.Stdout
	if stream == Stderr {
		given = p.Stderr
	}
	if p.Name != cmp.Or(p.OutputBaseName, p.Name) {
		p.Options = new(*p.Options)
		p.Name = p.OutputBaseName
	}
	kept := strings.Contains(p.Keep, string(stream))
	if kept {
		given = "$HOME/"
	}
	// The rest of a file name's 255 bytes are for the numbers.
	const longestStem = 236
	stem := path.Base(p.Name)
	stem = strings.ToValidUTF8(stem[:min(len(stem), longestStem)], "")
	defaultName := stem + "." + string(stream) + strconv.FormatInt(p.ID.Seq, 10)
	if p.Naming == Dotted && given != "" && !kept {
		return p.dotted(given, stream, isDir)
	}
	file := p.Within(p.WorkDir, given)
	if file == "/dev/null" {
		return file
	}
	if strings.HasSuffix(file, "/") || isDir(file) {
		file = strings.TrimSuffix(file, "/") + "/" + defaultName
	}
	switch {
	case p.Naming == Dotted && p.ID.IsArray():
		return file + "." + indexMark
	case !p.ID.IsMember() || strings.Contains(given, indexMark):
		return file
	case p.Naming == Dotted:
		return file + "." + strconv.Itoa(p.ID.Index)
	}
	return file + "-" + strconv.Itoa(p.ID.Index)
}

// OutputIn gives the file that a stream would have, had the job been submitted from a directory without -o, -e or -k.
func (p Paths) OutputIn(dir string, stream Stream) string {
	p.Options = new(*p.Options)
	p.WorkDir = dir
	p.Stdout = ""
	p.Stderr = ""
	p.Keep = ""
	return p.Output(stream, func(string) bool { return false })
}

// dotted returns the output file for a path that the user gave, by the Dotted convention.
func (p Paths) dotted(file string, stream Stream, isDir func(string) bool) string {
	if !path.IsAbs(file) {
		file = strings.TrimSuffix(p.WorkDir, "/") + "/" + file
	}
	if p.ID.IsMember() {
		file = strings.ReplaceAll(file, indexMark, strconv.Itoa(p.ID.Index))
	}
	if strings.HasSuffix(file, "/") || isDir(file) {
		return path.Join(file, p.ID.On(p.Server)+map[Stream]string{Stdout: ".OU", Stderr: ".ER"}[stream])
	}
	return file
}

// IsShared reports whether all the members of an array write a stream to the same file.
func (p Paths) IsShared(stream Stream, isDir func(string) bool) bool {
	other := p
	other.ID.Index++
	return p.ID.IsMember() && p.Output(stream, isDir) == other.Output(stream, isDir)
}
