package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// writeFile writes to a control file, which must exist.
func writeFile(dir, file, text string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// ignoreMissing drops the error for a file that does not exist. Some kernels lack some files, as they do without
// swap accounting.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// readFile returns the trimmed contents of a control file, or "" if it cannot be read.
func readFile(dir, file string) string {
	if dir == "" {
		return ""
	}
	text, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.TrimSpace(string(text))
}

// readNumber reads a number from a control file, as parseNumber does. It returns zero if the file is missing.
func readNumber(dir, file, key string) int64 { return parseNumber(readFile(dir, file), key) }

// parseNumber returns the number after a key or, if the key is "", the first number. It returns zero if there is none.
func parseNumber(text, key string) int64 {
	previous := ""
	for word := range strings.FieldsSeq(text) {
		if previous == key {
			n, _ := strconv.ParseInt(word, 10, 64)
			return n
		}
		previous = word
	}
	return 0
}
