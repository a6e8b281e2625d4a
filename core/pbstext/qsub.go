package pbstext

import (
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
const QsubOptions = "a:A:b:c:C:d:D:e:fF:hIj:J:k:K:l:L:m:M:nN:o:p:P:q:r:R:S:t:T:u:v:Vw:W:xXz"

// Pair is NAME=VALUE, or a bare NAME.
type Pair struct {
	Name, Value string
	Bare        bool
}

// Qsub gathers qsub's options. Later ones win, and lists merge by name.
type Qsub struct {
	// Now is the time to which -a is relative.
	Now time.Time
	// FirstWins keeps the earlier value of a resource that is given twice, as OpenPBS does in a script.
	FirstWins bool

	model.Options
	// Server is the part of -q after the @, and User is from -u.
	Server, User string
	Resources    []Pair
	Variables    []Pair
	ExportAll    bool
	Array        string
	// TorqueArray is true if -t gave the Array.
	TorqueArray bool
	SlotLimit   *int
	Reservation string
	// Patience is the value of -b.
	Patience                string
	Hold, Quiet, Foreground bool
	// tasks are the values of -L.
	tasks []string
	// fallbacks are the resources of ReadDefaults.
	fallbacks []Pair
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

// Warn records a warning once.
func (q *Qsub) Warn(format string, args ...any) {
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
	texts := map[byte]*string{'A': &q.Account, 'P': &q.Project, 'M': &q.MailUsers, 'o': &q.Stdout, 'e': &q.Stderr, 'd': &q.InitDir, 'w': &q.WorkDir, 'b': &q.Patience}
	if text := texts[o.Letter]; text != nil {
		*text = o.Value
		return nil
	}
	switches := map[byte]*bool{'h': &q.Hold, 'n': &q.Exclusive, 'V': &q.ExportAll, 'z': &q.Quiet, 'I': &q.Interactive, 'x': &q.Execute, 'f': &q.Foreground}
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
		err = q.setResources(o.Value)
	case 'L':
		q.tasks = append(q.tasks, o.Value)
		_, err = q.parseTasks(o.Value)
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
		if q.Array, q.TorqueArray = o.Value, o.Letter == 't'; o.Value == "" || o.Letter == 't' && strings.Contains(o.Value, ":") {
			err = model.Errorf(model.BadArray, "-%c %q: give a range such as 1-10; only -J takes a step", o.Letter, o.Value)
		}
	case 'C':
	case 'D', 'T', 'X':
		err = Usagef("-%c is not supported; %s", o.Letter, map[byte]string{'D': "run the job in a container", 'T': "the site's job_setup hook can run a script",
			'X': "use ssh -X to a node of a running job"}[o.Letter])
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
		need(slices.Contains([]string{"none", "n", "u"}, v), "jobs cannot be checkpointed")
	case 'j':
		q.Join = strings.TrimSuffix(v, "n")
		need(v == "oe" || v == "eo" || v == "n", "write oe, eo or n")
	case 'k':
		// With d, OpenPBS writes straight to the final path, as Purser always does.
		if q.Keep = v; strings.ContainsAny(v, "dn") {
			q.Keep = ""
		}
		need(lettersOrN("oed"), "write n, or letters from o, e and d")
	case 'R':
		q.Discard = v
		need(slices.Contains([]string{"o", "e", "oe", "eo"}, v), "write o, e or oe")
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

func (q *Qsub) setResources(list string) error {
	pairs, err := mergePairs(nil, list, q.FirstWins)
	for _, pair := range pairs {
		if extension := strings.ToLower(pair.Name); err == nil && slices.Contains([]string{"advres", "gres", "hostlist"}, extension) && pair.Value != "" {
			err = q.extend(extension, pair.Value)
		} else {
			q.Resources = withPair(q.Resources, pair, q.FirstWins)
		}
	}
	return err
}

func withPair(pairs []Pair, pair Pair, firstWins bool) []Pair {
	same := func(old Pair) bool { return old.Name == pair.Name }
	if firstWins && slices.ContainsFunc(pairs, same) {
		return pairs
	}
	return append(slices.DeleteFunc(pairs, same), pair)
}

// Settle works out what follows from several options together, once all have been applied.
func (q *Qsub) Settle() error {
	if q.Naming == model.Dotted && strings.ContainsAny(q.Stdout+q.Stderr, "$~") {
		q.Warn("variables and ~ in -o and -e are left as written")
	}
	if strings.Contains(q.Keep, "o") && q.Stdout != "" || strings.Contains(q.Keep, "e") && q.Stderr != "" {
		q.Warn("-k keeps output in the home directory, so the path of -o or -e has no effect")
	}
	switch {
	case q.SlotLimit == nil:
	case q.Array == "":
		return model.Errorf(model.NotAnArray, "max_run_subjobs needs -J")
	case strings.Contains(q.Array, "%"):
		return Usagef("multiple max_run_subjobs values found")
	default:
		q.Array += "%" + strconv.Itoa(*q.SlotLimit)
	}
	if err := q.settleTasks(); err != nil {
		return err
	}
	q.addFallbacks()
	shapes := func(p Pair) bool { return resource.Shapes(strings.ToLower(p.Name)) }
	// A list of hosts, with no word of how many, asks for all of them.
	list := slices.IndexFunc(q.Resources, func(p Pair) bool { return p.Name == resource.HostList })
	if list >= 0 && !slices.ContainsFunc(q.Resources, shapes) {
		q.Resources = append(q.Resources, Pair{Name: resource.Nodes, Value: q.Resources[list].Value})
	}
	return nil
}

// addFallbacks adds the resources of default_qsub_arguments that do not contradict the job's own.
func (q *Qsub) addFallbacks() {
	valueOf := func(p Pair) resource.Value { return resource.Value{Name: strings.ToLower(p.Name), Text: p.Value} }
	var own resource.List
	for _, pair := range q.Resources {
		own = append(own, valueOf(pair))
	}
	for _, pair := range q.fallbacks {
		if value, applies := valueOf(pair).AsFallback(own); applies {
			pair.Value = value.Text
			q.Resources = append(q.Resources, pair)
		}
	}
}

func mergePairs(pairs []Pair, list string, firstWins bool) ([]Pair, error) {
	pieces, err := splitCommas(list)
	for _, piece := range pieces {
		name, value, hasValue := strings.Cut(piece, "=")
		pair := Pair{strings.TrimSpace(name), strings.TrimSpace(value), !hasValue}
		if unquoted := unquote(pair.Value); unquoted != pair.Value {
			pair.Value = unquoted
		} else {
			pair.Value = strings.ReplaceAll(pair.Value, `\,`, ",")
		}
		pairs = withPair(pairs, pair, firstWins)
	}
	return pairs, err
}

// VariableError is a -v list that cannot be read.
type VariableError string

func (e VariableError) Error() string { return "invalid -v syntax: " + string(e) }

func (q *Qsub) setVariables(list string) (err error) {
	if q.Variables, err = mergePairs(q.Variables, list, false); err != nil {
		return VariableError(err.Error())
	}
	for _, pair := range q.Variables {
		if pair.Name == "" || strings.ContainsAny(pair.Name, " \t\"'") || strings.Contains(pair.Name+pair.Value, "\x00") {
			return VariableError(fmt.Sprintf("%q is not a name; quote a value that holds a comma", pair.Name))
		}
	}
	return nil
}
