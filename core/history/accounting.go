package history

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"purser/core/model"
	"purser/core/system"
)

// Accounting is a directory with a file of records for each day.
type Accounting struct {
	Dir string
	Style
}

func day(e *model.Entry) string { return e.At.Clock().Format("20060102") }

// Append returns once the entries' records are on disk. If an earlier attempt may
// have written some of them, again leaves those out, and mends a torn last line.
func (a Accounting) Append(entries []*model.Entry, again bool) error {
	if err := system.MakeDir(a.Dir, 0o750); err != nil {
		return err
	}
	days := map[string][]string{}
	for _, entry := range entries {
		if entry.Kind.IsRecorded() {
			days[day(entry)] = slices.AppendSeq(days[day(entry)], a.lines(entry))
		}
	}
	for name, lines := range days {
		if err := appendLines(filepath.Join(a.Dir, name), lines, again); err != nil {
			return err
		}
	}
	return system.SyncDir(a.Dir)
}

func appendLines(path string, lines []string, again bool) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	written := map[string]int{}
	if again {
		if written, err = mend(file, lines); err != nil {
			return err
		}
	}
	out := bufio.NewWriterSize(file, 32<<10)
	for _, line := range lines {
		if written[line] > 0 {
			written[line]--
		} else {
			_, _ = out.WriteString(line) // Flush has the error.
		}
	}
	return errors.Join(out.Flush(), file.Sync())
}

// mend cuts off a torn last line, and counts how often the file has each of some lines.
func mend(file *os.File, lines []string) (map[string]int, error) {
	written := map[string]int{}
	for _, line := range lines {
		written[line] = 0
	}
	var whole int64
	for in := bufio.NewReader(file); ; {
		line, err := in.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return written, file.Truncate(whole)
		} else if err != nil {
			return nil, err
		}
		if _, wanted := written[line]; wanted {
			written[line]++
		}
		whole += int64(len(line))
	}
}
