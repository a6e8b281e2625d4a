package model

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Stage is a file or directory that is copied between a job's first node and another host.
type Stage struct {
	// Local is relative to the directory in which the job starts. Remote is relative to its WorkDir.
	Local  string `json:"local"`
	Host   string `json:"host,omitempty"`
	Remote string `json:"remote"`
}

func (s Stage) String() string { return s.Local + "@" + s.Host + ":" + s.Remote }

// FormatStages formats a list as -W stagein and -W stageout take it.
func FormatStages(stages []Stage) string {
	texts := make([]string, len(stages))
	for i, stage := range stages {
		texts[i] = stage.String()
	}
	return strings.Join(texts, ",")
}

// StageOutIn returns a path in dir, such as data.12 or data.12-3, for a stage-out file that could not be delivered.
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
