package pbstext

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"purser/core/model"
	"purser/core/model/resource"
)

// QsubOptions is the Getopt spec of qsub.
const QsubOptions = "a:A:b:c:C:d:D:e:fF:hIj:J:k:K:l:L:m:M:nN:o:p:P:q:r:R:S:t:T:u:v:Vw:W:xXz"

// Pair is NAME=VALUE, or a bare NAME.
type Pair struct {
	Name, Value string
	Bare        bool
	// Line is the line of the directive that has the pair. It is 0 for the command line and the site's defaults.
	Line int
}

// Qsub collects the options of qsub. A later option replaces an earlier one, and lists are merged by name.
type Qsub struct {
	// Now is the time that -a is relative to.
	Now time.Time
	// FirstWins keeps the earlier value of a resource that is given twice, as OpenPBS does in a script.
	FirstWins bool

	model.Options
	Server       string // The part of -q after the @.
	User         string // -u
	Resources    []Pair // -l
	Variables    []Pair // -v
	ExportAll    bool   // -V
	Array        string // -t or -J
	TorqueArray  bool   // True if Array came from -t.
	SlotLimit    *int   // -W max_run_subjobs
	Reservation  string // -l advres, or the same in -W x=
	RetrySeconds string // -b: how many seconds to keep trying to reach the server.
	Hold         bool   // -h
	Quiet        bool   // -z
	Foreground   bool   // -f
	Block        bool   // -W block: wait for the job to end.
	Execute      bool   // -x: the operands are a command for an interactive job.
	Dependencies

	// taskSpecs holds the value of each -L, until Finish turns them into resources.
	taskSpecs []string
	// defaultResources holds the resources that ReadDefaults found, until Finish adds those that apply.
	defaultResources []Pair
	// line is the line of the directive that is being applied, or else 0.
	line int
	// given has every option, and every attribute of -W, in the order in which they were applied.
	given []Pair
}

// ResourceTexts returns the items of -l. A bare name gets the value true.
func (q *Qsub) ResourceTexts() (texts []model.ResourceText) {
	for _, pair := range q.Resources {
		if pair.Bare {
			pair.Value = "true"
		}
		texts = append(texts, model.ResourceText{Name: pair.Name, Value: pair.Value})
	}
	return texts
}

// Warn adds a warning, unless the same one has been added before.
func (q *Qsub) Warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(q.Warnings, warning) {
		q.Warnings = append(q.Warnings, warning)
	}
}

// Apply applies options in order, and stops at the first error.
func (q *Qsub) Apply(options []Option) error {
	for _, o := range options {
		if o.Letter != 'v' && !utf8.ValidString(o.Value) {
			return o.Illegal("not UTF-8")
		}
		q.remember("-"+string(o.Letter), o.Value)
		if err := q.apply(o); err != nil {
			return err
		}
	}
	return nil
}

func (q *Qsub) apply(o Option) (err error) {
	texts := map[byte]*string{
		'A': &q.Account,
		'P': &q.Project,
		'M': &q.MailUsers,
		'o': &q.Stdout,
		'e': &q.Stderr,
		'd': &q.InitDir,
		'w': &q.WorkDir,
		'b': &q.RetrySeconds,
	}
	if text := texts[o.Letter]; text != nil {
		*text = o.Value
		return nil
	}
	switches := map[byte]*bool{
		'h': &q.Hold,
		'n': &q.Exclusive,
		'V': &q.ExportAll,
		'z': &q.Quiet,
		'I': &q.Interactive,
		'x': &q.Execute,
		'f': &q.Foreground,
	}
	if on := switches[o.Letter]; on != nil {
		*on = true
		return nil
	}
	switch o.Letter {
	case 'u':
		q.User = firstNameAtHost(o.Value)
	case 'q':
		q.Queue, q.Server, _ = strings.Cut(o.Value, "@")
	case 'l':
		err = q.setResources(o.Value)
	case 'L':
		q.taskSpecs = append(q.taskSpecs, o.Value)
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
		err = q.setArray(o)
	case 'C':
	// The caller reads the directive prefix itself, before it reads the script.
	case 'D':
		return Usagef("-D (a root directory for the job) is not supported; start a container from the script instead")
	case 'T':
		return Usagef("-T (a prologue script) is not supported; an administrator can run one from a job_setup hook")
	case 'X':
		return Usagef("-X (X11 forwarding) is not supported; use ssh -X to a node of a running job")
	default:
		if wanted := q.setChecked(o); wanted != "" {
			err = o.Illegal(wanted + o.SlurmAdvice())
		}
	}
	return err
}

// setArray applies -t or -J. In Slurm those letters mean the time limit and the name, so it watches for such values.
func (q *Qsub) setArray(o Option) error {
	q.Array = o.Value
	q.TorqueArray = o.Letter == 't'
	hasStep := q.TorqueArray && strings.Contains(o.Value, ":")
	var advice string
	switch {
	case hasStep && (!strings.Contains(o.Value, "-") || strings.Count(o.Value, ":") > 1):
		advice = "; for a time limit, write -l walltime=HH:MM:SS"
	case hasStep:
		advice = "; only -J takes a step"
	case !q.TorqueArray && startsWithLetter(o.Value):
		advice = "; to name the job, write -N NAME"
	case o.Value != "":
		return nil
	}
	return model.Errorf(model.BadArray, "-%c %q: give a range such as 1-10%s", o.Letter, o.Value, advice)
}

// setChecked applies an option whose value has a fixed form. If the value is bad, it returns a hint on what to
// write.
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
		q.Name = v
		if v == "" {
			q.Name = "none"
		}
		isInvisible := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }
		need(!strings.ContainsFunc(v, isInvisible), "a name has no spaces")
	case 'a':
		at, ok := ParseDateTime(v, q.Now)
		q.NotBefore = model.At(at)
		need(ok, DateTimeHint)
	case 'c':
		need(slices.Contains([]string{"none", "n", "u"}, v), "jobs cannot be checkpointed; for cores, write -l ncpus=N")
	case 'j':
		q.Join = strings.TrimSuffix(v, "n")
		need(v == "oe" || v == "eo" || v == "n", "write oe, eo or n")
	case 'k':
		// With d, OpenPBS writes straight to the final path, as Purser always does.
		q.Keep = v
		if strings.ContainsAny(v, "dn") {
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
		need(!startsWithLetter(v), "-p is a priority from -1024 to 1023; to choose a queue, write -q QUEUE")
	case 'K':
		delay, err := strconv.ParseUint(v, 10, 31)
		q.KillDelay = new(int64(delay))
		need(err == nil, "write a number of seconds")
	case 'S':
		q.Shell = v
		// PATH@HOST is not supported, but a directory may be named after a user with a domain.
		hasHost := strings.Contains(path.Base(v), "@")
		need(strings.HasPrefix(v, "/") && !strings.Contains(v, ",") && !hasHost, "write one absolute path")
	}
	return wanted
}

// setResources applies the list of a -l option.
func (q *Qsub) setResources(list string) error {
	pairs, err := mergePairs(nil, list, q.FirstWins)
	if err != nil {
		return err
	}
	for _, pair := range pairs {
		pair.Line = q.line
		name := strings.ToLower(pair.Name)
		isExtension := name == "advres" || name == "gres" || name == "hostlist"
		if !isExtension || pair.Value == "" {
			q.Resources = withPair(q.Resources, pair, q.FirstWins)
			continue
		}
		if err := q.setExtension(name, pair.Value); err != nil {
			return err
		}
	}
	return nil
}

// withPair adds pair to pairs. It replaces an earlier pair of the same name, unless firstWins is set.
func withPair(pairs []Pair, pair Pair, firstWins bool) []Pair {
	same := func(old Pair) bool { return old.Name == pair.Name }
	if firstWins && slices.ContainsFunc(pairs, same) {
		return pairs
	}
	return append(slices.DeleteFunc(pairs, same), pair)
}

// Finish checks and combines the options that depend on each other. Call it once, after all options have been
// applied.
func (q *Qsub) Finish() error {
	q.WarnOfSlurmValues()
	if q.Naming == model.Dotted && strings.ContainsAny(q.Stdout+q.Stderr, "$~") {
		q.Warn("variables and ~ in -o and -e are not expanded")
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
	if err := q.addTaskResources(); err != nil {
		return err
	}
	q.addDefaultResources()
	shapes := func(p Pair) bool { return resource.DecidesCores(strings.ToLower(p.Name)) }
	// A host list with no request for nodes or cores asks for all the hosts in it.
	list := slices.IndexFunc(q.Resources, func(p Pair) bool { return p.Name == resource.HostList })
	if list >= 0 && !slices.ContainsFunc(q.Resources, shapes) {
		nodes := q.Resources[list]
		nodes.Name = resource.Nodes
		nodes.Bare = false
		q.Resources = append(q.Resources, nodes)
	}
	return nil
}

// addDefaultResources adds the resources of default_qsub_arguments that do not contradict the job's own.
func (q *Qsub) addDefaultResources() {
	valueOf := func(p Pair) resource.Value { return resource.Value{Name: strings.ToLower(p.Name), Text: p.Value} }
	var own resource.List
	for _, pair := range q.Resources {
		own = append(own, valueOf(pair))
	}
	for _, pair := range q.defaultResources {
		if value, applies := valueOf(pair).AsFallback(own); applies {
			pair.Value = value.Text
			q.Resources = append(q.Resources, pair)
		}
	}
}

// mergePairs parses a comma-separated list of pairs and adds each to pairs, as withPair does.
func mergePairs(pairs []Pair, list string, firstWins bool) ([]Pair, error) {
	pieces, err := splitCommas(list)
	if err != nil {
		return pairs, err
	}
	for _, piece := range pieces {
		name, value, hasValue := strings.Cut(piece, "=")
		pair := Pair{Name: strings.TrimSpace(name), Value: strings.TrimSpace(value), Bare: !hasValue}
		if unquoted := unquote(pair.Value); unquoted != pair.Value {
			pair.Value = unquoted
		} else {
			pair.Value = strings.ReplaceAll(pair.Value, `\,`, ",")
		}
		pairs = withPair(pairs, pair, firstWins)
	}
	return pairs, nil
}

// VariableError is a syntax error in the list of a -v option.
type VariableError string

func (e VariableError) Error() string { return "invalid -v syntax: " + string(e) }

// setVariables applies the list of a -v option.
func (q *Qsub) setVariables(list string) (err error) {
	q.Variables, err = mergePairs(q.Variables, list, false)
	if err != nil {
		return VariableError(err.Error())
	}
	for _, pair := range q.Variables {
		if pair.Name == "" || strings.ContainsAny(pair.Name, " \t\"'") ||
			strings.Contains(pair.Name+pair.Value, "\x00") {
			return VariableError(fmt.Sprintf("%q is not a name; quote a value that holds a comma", pair.Name))
		}
	}
	return nil
}
