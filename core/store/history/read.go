package history

import (
	"errors"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

// Line is one record in the accounting files of TORQUE, OpenPBS or Purser.
type Line struct {
	Kind model.EntryKind
	ID   string
	text string
}

// ReadLine splits a record. It leaves the fields to Fields, because callers skip most records.
func ReadLine(line string) (Line, error) {
	stamp, rest, _ := strings.Cut(line, ";")
	kind, rest, _ := strings.Cut(rest, ";")
	id, text, hasAllParts := strings.Cut(rest, ";")
	if !hasAllParts || len(kind) != 1 || !isTimestamp(stamp) {
		return Line{}, errors.New("it is not an accounting record, such as 12/25/2026 16:27:06;E;7.head;user=alice")
	}
	return Line{Kind: model.EntryKind(kind), ID: id, text: text}, nil
}

// isTimestamp tells whether a text looks like 12/25/2026 16:27:06, perhaps with a fraction of a second.
func isTimestamp(text string) bool {
	if len(text) <= len("12/25/2026 ") || text[2] != '/' || text[5] != '/' {
		return false
	}
	return strings.Trim(text, "0123456789/:. ") == ""
}

// Fields returns the record's NAME=VALUE pairs, without any quotes. Of a repeated name it keeps the first value.
func (l Line) Fields() map[string]string {
	fields := map[string]string{}
	for text := l.text; text != ""; {
		word := text
		rest := ""
		if i := strings.IndexAny(text, " \t"); i >= 0 {
			word = text[:i]
			rest = text[i+1:]
		}
		name, value, isPair := strings.Cut(word, "=")
		if value != "" && (value[0] == '"' || value[0] == '\'') {
			if quoted, after, closed := strings.Cut(text[len(name)+2:], value[:1]); closed {
				value = quoted
				rest = after
			}
		}
		if _, repeated := fields[name]; isPair && !repeated {
			fields[name] = value
		}
		text = rest
	}
	return fields
}

// ReadExecHost returns the node and the number of cores in each part of an exec_host. OpenPBS writes n1/0*8, TORQUE
// writes n1/0-3,6, and old TORQUE writes n1/0+n1/1.
func ReadExecHost(text string) []model.NodeReservation {
	var nodes []model.NodeReservation
	for part := range strings.SplitSeq(text, "+") {
		host, slots, _ := strings.Cut(part, "/")
		node := model.NodeReservation{Node: host}
		if _, count, hasCount := strings.Cut(slots, "*"); hasCount {
			cores, _ := strconv.ParseUint(count, 10, 24) // A malformed count gives zero, and a huge one is capped.
			node.Amounts.Cores = int64(cores)
		} else if set, err := resource.ParseSet(slots); err == nil {
			node.Amounts.Cores = int64(set.Len())
		}
		nodes = append(nodes, node)
	}
	return nodes
}
