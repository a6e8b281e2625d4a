package history

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/system"
)

// Records is the lines that one entry adds to the file of a day.
type Records struct {
	Entry int64
	Day   string
	Text  string
}

// Records leaves out the entries that have no line.
func (s Style) Records(entries []*model.Entry) (all []Records) {
	for _, entry := range entries {
		if !entry.Kind.IsRecorded() {
			continue
		}
		if text := strings.Join(slices.Collect(s.lines(entry)), ""); text != "" {
			all = append(all, Records{Entry: entry.Number, Day: entry.At.Clock().Format("20060102"), Text: text})
		}
	}
	return all
}

// Append returns once the records are on disk, in a directory with a file for each day. If an earlier attempt may
// have written some of them, again leaves those out, and mends a torn last line.
func Append(dir string, all []Records, again bool) error {
	if err := system.MakeDir(dir, 0o750); err != nil {
		return err
	}
	days := map[string][]string{}
	for _, records := range all {
		days[records.Day] = slices.AppendSeq(days[records.Day], strings.Lines(records.Text))
	}
	for name, lines := range days {
		if err := appendLines(filepath.Join(dir, name), lines, again); err != nil {
			return err
		}
	}
	return system.SyncDir(dir)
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
