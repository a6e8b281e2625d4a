package pbstext

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"
)

// Clean removes a byte-order mark and, if the first line ends in CR or CRLF, converts those line ends to LF. Other
// files keep their line ends. It returns an error for UTF-16 and binary files.
func Clean(text []byte) ([]byte, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	first, _, hasLF := bytes.Cut(text, []byte("\n"))
	switch {
	case bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")):
		return nil, errors.New("it is saved as UTF-16; save it as UTF-8")
	case bytes.IndexByte(first, 0) >= 0:
		return nil, errors.New("it is not UTF-8 text: the first line holds a NUL byte")
	case !hasLF:
		return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), nil
	case bytes.HasSuffix(first, []byte("\r")):
		return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
	}
	return text, nil
}

// Line is a line of a qmgr script or a settings file, joined with its continuation lines.
type Line struct {
	// Number is the number of the first of the joined lines, counted from 1.
	Number int
	Text   string
}

// ErrNotUTF8 is the error for a line that is not valid UTF-8. Lines that hold only a comment are exempt.
var ErrNotUTF8 = errors.New("not UTF-8; save the file as UTF-8")

// Lines splits a file into lines and joins those that end in a backslash to the next. It trims each line, and
// replaces typographic quotes and spaces with plain ones.
func Lines(file []byte) (lines []Line, err error) {
	file, err = Clean(file)
	if err != nil {
		return nil, err
	}
	number := 0
	continued := false
	for raw := range bytes.Lines(file) {
		text := string(raw)
		number++
		if utf8.Valid(raw) {
			text = undoTypography(text)
		}
		if !continued {
			lines = append(lines, Line{Number: number})
		}
		line := &lines[len(lines)-1]
		line.Text += strings.TrimSpace(text)
		// Only an odd number of backslashes continues the line, because a pair stands for one backslash.
		backslashes := len(line.Text) - len(strings.TrimRight(line.Text, `\`))
		continued = backslashes%2 == 1 && !strings.HasPrefix(line.Text, "#")
		if continued {
			line.Text = line.Text[:len(line.Text)-1]
		}
	}
	return lines, nil
}
