package history

import (
	"errors"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// Line is a record in the accounting files of TORQUE, OpenPBS or Purser.
type Line struct {
	Kind model.EntryKind
	ID   string
	text string
}

// ReadLine reads all but the fields, which most records are not wanted for.
func ReadLine(line string) (Line, error) {
	const form = "00/00/0000 "
	stamp, rest, _ := strings.Cut(line, ";")
	kind, rest, _ := strings.Cut(rest, ";")
	id, text, whole := strings.Cut(rest, ";")
	if !whole || len(kind) != 1 || len(stamp) <= len(form) || stamp[2] != '/' || stamp[5] != '/' || strings.Trim(stamp, "0123456789/:. ") != "" {
		return Line{}, errors.New("it is not an accounting record, such as 12/25/2026 16:27:06;E;7.head;user=alice")
	}
	return Line{model.EntryKind(kind), id, text}, nil
}

// Fields has the first value of each name, without its quotes.
func (l Line) Fields() map[string]string {
	fields := map[string]string{}
	for text := l.text; text != ""; {
		word, rest := text, ""
		if i := strings.IndexAny(text, " \t"); i >= 0 {
			word, rest = text[:i], text[i+1:]
		}
		name, value, isPair := strings.Cut(word, "=")
		if value != "" && (value[0] == '"' || value[0] == '\'') {
			if quoted, after, closed := strings.Cut(text[len(name)+2:], value[:1]); closed {
				value, rest = quoted, after
			}
		}
		if _, repeated := fields[name]; isPair && !repeated {
			fields[name] = value
		}
		text = rest
	}
	return fields
}

// ReadExecHost gives a plot for each part. OpenPBS writes n1/0*8, TORQUE n1/0-3,6 and old TORQUE n1/0+n1/1.
func ReadExecHost(text string) (plots []model.Plot) {
	for part := range strings.SplitSeq(text, "+") {
		host, slots, _ := strings.Cut(part, "/")
		plot := model.Plot{Node: host}
		if _, count, repeated := strings.Cut(slots, "*"); repeated {
			n, _ := strconv.ParseUint(count, 10, 24)
			plot.Amounts.Cores = int64(n)
		} else if set, err := resource.ParseSet(slots); err == nil {
			plot.Amounts.Cores = int64(set.Len())
		}
		plots = append(plots, plot)
	}
	return plots
}
