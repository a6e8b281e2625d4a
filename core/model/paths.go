package model

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Stream is a job's standard output or standard error.
type Stream string

// As in -j and -k.
const (
	Stdout Stream = "o"
	Stderr Stream = "e"
)

// Naming is a convention for output files.
type Naming string

// Dashed gives job.o12-3, and expands variables. Dotted gives job.o12.3 or DIR/12[3].head.OU, and knows only ^array_index^.
const (
	Dashed Naming = ""
	Dotted Naming = "dotted"
)

const indexMark = "^array_index^"

// Paths works out the files of one job, in the same way on every host.
type Paths struct {
	*Options
	ID            JobID
	Server, Owner string
	// Home is the owner's on the host that will use the path, or "$HOME" for showing it.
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
	known := map[string]string{"HOME": p.Home, "PBS_O_HOME": p.Home, "USER": p.Owner, "PBS_O_LOGNAME": p.Owner, "PBS_JOBID": p.ID.On(p.Server),
		"PBS_JOBNAME": p.Name, "PBS_QUEUE": p.Queue, "PBS_O_QUEUE": p.Queue, "PBS_O_WORKDIR": p.WorkDir}
	if index := strconv.Itoa(p.ID.Index); p.ID.IsMember() {
		known["PBS_JOBNAME"] += "-" + index
		known["PBS_ARRAYID"], known["PBS_ARRAY_INDEX"], known["array_index"] = index, index, index
	}
	return regexp.MustCompile(`\$\{\w+\}|\$\w+|\^array_index\^`).ReplaceAllStringFunc(text, func(use string) string {
		if value, found := known[strings.Trim(use, "${}^")]; found {
			return value
		}
		return use
	})
}

// Within expands a path, and puts a relative one in a directory.
func (p Paths) Within(dir, text string) string {
	if text = p.Expand(text); path.IsAbs(text) || strings.HasPrefix(text, "$HOME/") {
		return text
	}
	return strings.TrimSuffix(dir, "/") + "/" + text
}

// Output gives the file of a stream. isDir is asked about a path that does not end in a slash.
func (p Paths) Output(stream Stream, isDir func(string) bool) string {
	given := p.Stdout
	if stream == Stderr {
		given = p.Stderr
	}
	if p.Name != cmp.Or(p.Stem, p.Name) {
		p.Options = new(*p.Options)
		p.Name = p.Stem
	}
	kept := strings.Contains(p.Keep, string(stream))
	if kept {
		given = "$HOME/"
	}
	// The rest of a file name's 255 bytes are for the numbers.
	const longestStem = 236
	stem := path.Base(p.Name)
	usual := strings.ToValidUTF8(stem[:min(len(stem), longestStem)], "") + "." + string(stream) + strconv.FormatInt(p.ID.Seq, 10)
	if p.Naming == Dotted && given != "" && !kept {
		return p.dotted(given, stream, isDir)
	}
	file := p.Within(p.WorkDir, given)
	if file == "/dev/null" {
		return file
	}
	if strings.HasSuffix(file, "/") || isDir(file) {
		file = strings.TrimSuffix(file, "/") + "/" + usual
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
	p.WorkDir, p.Stdout, p.Stderr, p.Keep = dir, "", "", ""
	return p.Output(stream, func(string) bool { return false })
}

// StageOutIn names a result that could not go where it was wanted, such as data.12 or data.12-3.
func (p Paths) StageOutIn(dir string, index int) string {
	// The rest of a file name's 255 bytes are for the numbers.
	const longestStem = 220
	stemOf := func(stage Stage) string {
		stem := path.Base(p.Expand(stage.Local))
		return cmp.Or(strings.Trim(strings.ToValidUTF8(stem[:min(len(stem), longestStem)], ""), "./"), "stageout")
	}
	stem := stemOf(p.StageOut[index])
	name := stem + "." + strconv.FormatInt(p.ID.Seq, 10)
	if p.ID.IsMember() {
		name += "-" + strconv.Itoa(p.ID.Index)
	}
	if slices.ContainsFunc(p.StageOut[:index], func(earlier Stage) bool { return stemOf(earlier) == stem }) {
		name += "." + strconv.Itoa(index+1)
	}
	return path.Join(dir, name)
}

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

// IsShared is true of a file to which every member of an array writes.
func (p Paths) IsShared(stream Stream, isDir func(string) bool) bool {
	other := p
	other.ID.Index++
	return p.ID.IsMember() && p.Output(stream, isDir) == other.Output(stream, isDir)
}

// Stage is a file or directory that is copied between a job's first node and another host.
type Stage struct {
	// Local is relative to where the job starts, and Remote to its WorkDir.
	Local  string `json:"local"`
	Host   string `json:"host,omitempty"`
	Remote string `json:"remote"`
}

func (s Stage) String() string { return s.Local + "@" + s.Host + ":" + s.Remote }

func formatStages(stages []Stage) string {
	texts := make([]string, len(stages))
	for i, stage := range stages {
		texts[i] = stage.String()
	}
	return strings.Join(texts, ",")
}
