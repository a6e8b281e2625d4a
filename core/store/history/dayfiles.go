package history

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"purser/core/dialect"
	"purser/core/model"
	"purser/core/platform/system"
)

// Records is the lines that one accounting entry adds to the file of a day.
type Records struct {
	// Entry is the entry's number.
	Entry int64
	// Day is the name of the file, such as 20261225.
	Day  string
	Text string
}

// RecordsOf words some accounting entries in a style. It leaves out the entries that have no line.
func RecordsOf(s dialect.AccountingStyle, entries []*model.AccountingEntry) (all []Records) {
	for _, entry := range entries {
		if !entry.Kind.IsRecorded() {
			continue
		}
		if text := strings.Join(slices.Collect(s.Lines(entry)), ""); text != "" {
			all = append(all, Records{Entry: entry.Number, Day: entry.At.Local().Format("20060102"), Text: text})
		}
	}
	return all
}

// Append adds records to the accounting files in a directory, and returns once they are on disk. Set mayBeInFiles if an
// earlier attempt may have written some of them. Append then leaves those out, and cuts off a torn last line.
func Append(dir string, all []Records, mayBeInFiles bool) error {
	if err := system.MakeDir(dir, 0o750); err != nil {
		return err
	}
	days := map[string][]string{}
	for _, records := range all {
		days[records.Day] = slices.AppendSeq(days[records.Day], strings.Lines(records.Text))
	}
	for name, lines := range days {
		if err := appendLines(filepath.Join(dir, name), lines, mayBeInFiles); err != nil {
			return err
		}
	}
	return system.SyncDir(dir)
}

func appendLines(path string, lines []string, mayBeInFile bool) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	written := map[string]int{}
	if mayBeInFile {
		written, err = repairAndCount(file, lines)
		if err != nil {
			return err
		}
	}
	out := bufio.NewWriterSize(file, 32<<10)
	for _, line := range lines {
		if written[line] > 0 {
			written[line]--
		} else {
			_, _ = out.WriteString(line) // Flush returns the error.
		}
	}
	return errors.Join(out.Flush(), file.Sync())
}

// repairAndCount cuts off a torn last line, and counts how often the file has each of some lines.
func repairAndCount(file *os.File, lines []string) (map[string]int, error) {
	written := map[string]int{}
	for _, line := range lines {
		written[line] = 0
	}
	var wholeLinesEnd int64
	in := bufio.NewReader(file)
	for {
		line, err := in.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return written, file.Truncate(wholeLinesEnd)
		}
		if err != nil {
			return nil, err
		}
		if _, wanted := written[line]; wanted {
			written[line]++
		}
		wholeLinesEnd += int64(len(line))
	}
}
