package admin

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"purser/core/cli/console"
	"purser/core/migrate"
)

// maxInputSize bounds the size of an input file, both before and after it is decompressed.
const maxInputSize = 1 << 30

// readInputFile reads a file for purser import or purser simulate. It decompresses one that is gzipped, as by
// logrotate.
func readInputFile(path string) (migrate.File, error) {
	text, err := readMaybeGzipped(path)
	if err != nil {
		return migrate.File{}, fmt.Errorf("%s: %w", path, console.Cause(err))
	}
	return migrate.File{Name: path, Text: text}, nil
}

func readMaybeGzipped(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := readLimited(file)
	if err != nil {
		return nil, err
	}
	if unzipped, err := gzip.NewReader(bytes.NewReader(text)); err == nil {
		return readUnzipped(unzipped)
	}
	return text, nil
}

func readUnzipped(unzipped *gzip.Reader) ([]byte, error) {
	text, err := readLimited(unzipped)
	if err != nil && !errors.Is(err, errTooLarge) {
		return nil, errors.New("this gzip file is cut short or damaged")
	}
	return text, err
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", maxInputSize>>20)

func readLimited(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxInputSize+1))
	if len(text) > maxInputSize {
		return nil, errTooLarge
	}
	return text, err
}

// expandDirs replaces each directory among some paths with the files in it that are not hidden.
func expandDirs(paths []string) []string {
	var files []string
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if err != nil {
			// Either this is a file, or the attempt to read it will report the error.
			files = append(files, path)
		}
		for _, entry := range entries {
			if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	return files
}
