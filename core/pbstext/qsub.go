package pbstext

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"purser/core/model"
	"purser/core/resource"
)

// QsubOptions is the Getopt spec of qsub.
const QsubOptions = "a:A:c:C:d:D:e:fF:hIj:J:k:K:l:L:m:M:nN:o:p:P:q:r:S:t:u:v:Vw:W:xXz"

// Pair is NAME=VALUE, or a bare NAME.
type Pair struct {
	Name, Value string
	Bare        bool
}

// Qsub gathers qsub's options. Later ones win, and lists merge by name.
type Qsub struct {
	// Now is the time to which -a is relative.
	Now time.Time

	model.Options
	// Server is the part of -q after the @, and User is from -u.
	Server, User string
	Resources    []Pair
	Variables    []Pair
	ExportAll    bool
	Array        string
	Hold, Quiet  bool
	// Block waits for the job's end. Execute makes the operands a command for an interactive job.
	Block, Execute bool
	Dependencies
}

// ResourceTexts is the items of -l. A bare name means true.
func (q *Qsub) ResourceTexts() (texts []model.ResourceText) {
	for _, pair := range q.Resources {
		if pair.Bare {
			pair.Value = "true"
		}
		texts = append(texts, model.ResourceText{Name: pair.Name, Value: pair.Value})
	}
	return texts
}

func (q *Qsub) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(q.Warnings, warning) {
		q.Warnings = append(q.Warnings, warning)
	}
}

// Apply takes options in order.
func (q *Qsub) Apply(options []Option) error {
	for _, o := range options {
		if o.Letter != 'v' && !utf8.ValidString(o.Value) {
			return o.Illegal("not UTF-8")
		}
		if err := q.apply(o); err != nil {
			return err
		}
	}
	return nil
}

func (q *Qsub) apply(o Option) (err error) {
	texts := map[byte]*string{'A': &q.Account, 'P': &q.Project, 'M': &q.MailUsers, 'o': &q.Stdout, 'e': &q.Stderr, 'd': &q.InitDir, 'w': &q.WorkDir}
	if text := texts[o.Letter]; text != nil {
		*text = o.Value
		return nil
	}
	switches := map[byte]*bool{'h': &q.Hold, 'n': &q.Exclusive, 'V': &q.ExportAll, 'z': &q.Quiet, 'I': &q.Interactive, 'x': &q.Execute}
	if on := switches[o.Letter]; on != nil {
		*on = true
		return nil
	}
	switch o.Letter {
	case 'u':
		q.User, _, _ = strings.Cut(o.Value, "@")
	case 'q':
		q.Queue, q.Server, _ = strings.Cut(o.Value, "@")
	case 'l':
		q.Resources, err = mergePairs(q.Resources, o.Value)
	case 'v':
		err = q.setVariables(o.Value)
	case 'W':
		err = q.setAttributes(o.Value)
	case 'F':
		q.Args, err = splitOutsideQuotes(o.Value, unicode.IsSpace, false)
		for i, arg := range q.Args {
			q.Args[i] = shellUnquote(arg)
		}
	case 't', 'J':
		if q.Array = o.Value; o.Value == "" || o.Letter == 't' && strings.Contains(o.Value, ":") {
			err = model.Errorf(model.BadArray, "-%c %q: give a range such as 1-10; only -J takes a step", o.Letter, o.Value)
		}
	case 'C':
	case 'D', 'f', 'L', 'X':
		err = Usagef("-%c is not supported", o.Letter)
	default:
		if wanted := q.setChecked(o); wanted != "" {
			err = o.Illegal(wanted)
		}
	}
	return err
}

// setChecked says what was wanted, if the value is something else.
func (q *Qsub) setChecked(o Option) (wanted string) {
	v := o.Value
	need := func(ok bool, what string) {
		if !ok {
			wanted = what
		}
	}
	lettersOrN := func(letters string) bool { return v == "n" || v != "" && strings.Trim(v, letters) == "" }
	switch o.Letter {
	case 'N':
		if q.Name = v; v == "" {
			q.Name = "none"
		}
		need(!strings.ContainsFunc(v, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }), "a name has no spaces")
	case 'a':
		at, ok := ParseDateTime(v, q.Now)
		q.NotBefore = model.At(at)
		need(ok, DateTimeHint)
	case 'c':
		need(v == "none" || v == "n" || v == "u", "jobs cannot be checkpointed")
	case 'j':
		q.Join = strings.TrimSuffix(v, "n")
		need(v == "oe" || v == "eo" || v == "n", "write oe, eo or n")
	case 'k':
		// With d, OpenPBS writes straight to the final path, as Purser always does.
		if q.Keep = v; strings.ContainsAny(v, "dn") {
			q.Keep = ""
		}
		need(lettersOrN("oed"), "write n, or letters from o, e and d")
	case 'm':
		q.MailPoints = v
		need(lettersOrN("abefjp"), "write n, or letters from a, b and e")
	case 'r':
		q.NoRerun = v == "n"
		need(v == "y" || v == "n", "write y or n")
	case 'p':
		priority, err := strconv.Atoi(v)
		q.Priority = priority
		need(err == nil && priority >= -1024 && priority <= 1023, "write a number from -1024 to 1023")
	case 'K':
		delay, err := strconv.ParseUint(v, 10, 31)
		q.KillDelay = new(int64(delay))
		need(err == nil, "write a number of seconds")
	case 'S':
		q.Shell = v
		need(strings.HasPrefix(v, "/") && !strings.ContainsAny(v, ",@"), "write one absolute path")
	}
	return wanted
}

func mergePairs(pairs []Pair, list string) ([]Pair, error) {
	pieces, err := splitCommas(list)
	for _, piece := range pieces {
		name, value, hasValue := strings.Cut(piece, "=")
		pair := Pair{strings.TrimSpace(name), strings.TrimSpace(value), !hasValue}
		if unquoted := unquote(pair.Value); unquoted != pair.Value {
			pair.Value = unquoted
		} else {
			pair.Value = strings.ReplaceAll(pair.Value, `\,`, ",")
		}
		pairs = append(slices.DeleteFunc(pairs, func(old Pair) bool { return old.Name == pair.Name }), pair)
	}
	return pairs, err
}

// VariableError is a -v list that cannot be read.
type VariableError string

func (e VariableError) Error() string { return "invalid -v syntax: " + string(e) }

func (q *Qsub) setVariables(list string) (err error) {
	if q.Variables, err = mergePairs(q.Variables, list); err != nil {
		return VariableError(err.Error())
	}
	for _, pair := range q.Variables {
		if pair.Name == "" || strings.ContainsAny(pair.Name, " \t\"'") || strings.Contains(pair.Name+pair.Value, "\x00") {
			return VariableError(fmt.Sprintf("%q is not a name; quote a value that holds a comma", pair.Name))
		}
	}
	return nil
}

func (q *Qsub) setAttributes(list string) error {
	pieces, err := splitCommas(list)
	if err != nil {
		return err
	}
	for len(pieces) > 0 {
		name, value, _ := strings.Cut(pieces[0], "=")
		for pieces = pieces[1:]; len(pieces) > 0 && !strings.Contains(pieces[0], "="); pieces = pieces[1:] {
			value += "," + pieces[0]
		}
		if err := q.setAttribute(name, unquote(value)); err != nil {
			return err
		}
	}
	return nil
}

func (q *Qsub) setAttribute(name, value string) (err error) {
	switch name {
	case "depend":
		// To drop an earlier list would let the job start too soon.
		var more Dependencies
		more, err = parseDependencies(value)
		q.Depends, q.Awaits = append(q.Depends, more.Depends...), cmp.Or(more.Awaits, q.Awaits)
	case "group_list":
		q.Group, _, _ = strings.Cut(value, "@")
	case "umask":
		umask, bad := strconv.ParseUint(value, 8, 9)
		if q.Umask = new(int(umask)); bad != nil {
			err = Usagef("illegal -W umask value %q: write an octal number such as 022", value)
		}
	case "block":
		if q.Block, err = resource.ParseBool(value); err != nil {
			err = Usagef("illegal -W block value: %v", err)
		}
	case "stagein":
		q.StageIn, err = addStages(q.StageIn, value)
	case "stageout":
		q.StageOut, err = addStages(q.StageOut, value)
	case "x":
		err = Usagef("-W %s is not supported", name)
	default:
		err = model.Errorf(model.UnknownAttribute, "-W %s: no such attribute; the nearest is %s", name,
			resource.Nearest(name, []string{"depend", "group_list", "umask", "block", "stagein", "stageout"}))
	}
	return err
}

func addStages(stages []model.Stage, list string) ([]model.Stage, error) {
	for item := range strings.SplitSeq(list, ",") {
		local, rest, _ := strings.Cut(strings.TrimSpace(item), "@")
		host, remote, whole := strings.Cut(rest, ":")
		if !whole {
			return nil, Usagef("illegal -W staging value %q: write LOCAL@HOST:REMOTE", item)
		}
		stages = append(stages, model.Stage{Local: local, Host: host, Remote: remote})
	}
	return stages, nil
}

// DateTimeHint says what ParseDateTime takes.
const DateTimeHint = "write [[[[CC]YY]MM]DD]hhmm[.SS]"

// ParseDateTime reads [[[[CC]YY]MM]DD]hhmm[.SS]. Without a year, it means the next such moment.
func ParseDateTime(text string, now time.Time) (time.Time, bool) {
	digits, seconds, hasSeconds := strings.Cut(text, ".")
	if !hasSeconds {
		seconds = "00"
	}
	const layout = "200601021504"
	if len(digits) < 4 || len(digits) > len(layout) || len(digits)%2 != 0 || len(seconds) != 2 {
		return time.Time{}, false
	}
	// Eight steps reach the next leap year, or month with 31 days.
	for step := range 9 {
		base := now
		switch len(digits) {
		case len("hhmm"):
			base = now.AddDate(0, 0, step)
		case len("DDhhmm"):
			base = now.AddDate(0, step, 1-now.Day())
		case len("MMDDhhmm"):
			base = now.AddDate(step, 0, 1-now.Day())
		}
		at, err := time.ParseInLocation(layout+"05", base.Format(layout)[:len(layout)-len(digits)]+digits+seconds, now.Location())
		if err == nil && (len(digits) > len("MMDDhhmm") || !at.Before(now.Truncate(time.Minute))) {
			return at, true
		}
	}
	return time.Time{}, false
}
