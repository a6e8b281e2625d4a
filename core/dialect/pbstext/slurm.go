package pbstext

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// slurmOptions has what to write for qsub in place of each long option of sbatch.
var slurmOptions = map[string]string{
	"account":         "-A ACCOUNT",
	"array":           "-t 1-10",
	"begin":           "-a hhmm",
	"chdir":           "-d DIR",
	"constraint":      "-l nodes=1:PROPERTY",
	"cpus-per-task":   "-l ncpus=N",
	"dependency":      "-W depend=afterok:JOB",
	"error":           "-e PATH",
	"exclusive":       "-n",
	"export":          "-v NAME=VALUE, or -V for all variables",
	"gpus":            "-l ngpus=N",
	"gpus-per-node":   "-l nodes=N:gpus=M",
	"gres":            "-l ngpus=N, or -l NAME=N for another resource",
	"hold":            "-h",
	"job-name":        "-N NAME",
	"mail-type":       "-m abe",
	"mail-user":       "-M ADDRESS",
	"mem":             "-l mem=4gb, which is for the whole job",
	"mem-per-cpu":     "-l pmem=1gb",
	"no-requeue":      "-r n",
	"nodelist":        "-l hostlist=NODE+NODE",
	"nodes":           "-l nodes=N",
	"ntasks":          "-l procs=N",
	"ntasks-per-node": "-l nodes=N:ppn=M",
	"output":          "-o PATH",
	"parsable":        "nothing, because qsub prints only the job's id",
	"partition":       "-q QUEUE",
	"pty":             "-I",
	"qos":             "-l qos=NAME",
	"requeue":         "-r y",
	"reservation":     "-l advres=ID",
	"time":            "-l walltime=HH:MM:SS",
	"wait":            "-W block=true",
	"wrap":            "-- COMMAND",
}

// GetoptQsub is Getopt for qsub's options. If it meets one of Slurm's, the error says what to write instead.
func GetoptQsub(args []string) (options []Option, operands []string, err error) {
	options, operands, err = Getopt(args, QsubOptions)
	if err == nil {
		return options, operands, nil
	}
	for i, word := range args {
		name, value, hasValue := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		if slurmOptions[name] == "" || !errors.Is(err, invalidLongOption(word)) {
			continue
		}
		if !hasValue && i+1 < len(args) {
			value = args[i+1]
		}
		return nil, nil, Usagef("%v: in place of Slurm's --%s, write %s", err, name, translateOption(name, value))
	}
	return nil, nil, err
}

// These are patterns for the values of options.
const (
	numberPattern = `\d+`
	wordPattern   = `\w[\w.@-]*`
	pathPattern   = `[\w./][\w./-]*`
	rangePattern  = `\d+(-\d+)?(,\d+(-\d+)?)*(%\d+)?`
	stepPattern   = `\d+-\d+:\d+(%\d+)?`
	dependPattern = `after(ok|notok|any)?(:\d+)+`
)

// matches reports whether a pattern matches the whole of a text.
func matches(pattern, text string) bool {
	return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(text)
}

// sameValues lists the values of sbatch's options that mean the same to qsub, with what to write before them.
var sameValues = []struct{ option, pattern, prefix string }{
	{"account", wordPattern, "-A "},
	{"array", rangePattern, "-t "},
	{"array", stepPattern, "-J "},
	{"chdir", pathPattern, "-d "},
	{"constraint", wordPattern, "-l nodes=1:"},
	{"cpus-per-task", numberPattern, "-l ncpus="},
	{"dependency", dependPattern, "-W depend="},
	{"error", pathPattern, "-e "},
	{"gpus", numberPattern, "-l ngpus="},
	{"job-name", wordPattern, "-N "},
	{"mail-user", wordPattern, "-M "},
	{"nodelist", wordPattern, "-l hostlist="},
	{"nodes", numberPattern, "-l nodes="},
	{"ntasks", numberPattern, "-l procs="},
	{"output", pathPattern, "-o "},
	{"partition", wordPattern, "-q "},
	{"qos", wordPattern, "-l qos="},
	{"reservation", wordPattern, "-l advres="},
	// A time with no colon is in minutes for Slurm, and in seconds here.
	{"time", `\d+(:\d+){1,2}`, "-l walltime="},
}

// translateOption returns what to write in place of a long option of sbatch. It uses the user's own value if that
// means the same to qsub.
func translateOption(name, value string) string {
	for _, same := range sameValues {
		if same.option == name && matches(same.pattern, value) {
			return same.prefix + value
		}
	}
	return slurmOptions[name]
}

// SlurmAdvice returns the end of the refusal of a value that would suit sbatch's option of the same letter. For any
// other value, it returns "".
func (o Option) SlurmAdvice() string {
	v := o.Value
	switch {
	case o.Letter == 'a' && strings.ContainsAny(v, "-,") && matches(rangePattern+"|"+stepPattern, v):
		return "; for an array, write " + translateOption("array", v)
	case o.Letter == 'd' && matches(`after[a-z]*:.*`, v):
		return "; for a dependency, write " + translateOption("dependency", v)
	case o.Letter == 'w' && matches(`[a-zA-Z][\w.,-]*`, v):
		return "; to choose nodes, write -l nodes=" + strings.ReplaceAll(v, ",", "+")
	case o.Letter == 'w' && matches(`[\w-]+\[.*`, v):
		return "; to choose nodes, write -l nodes=NODE+NODE"
	}
	return ""
}

// WarnOfSlurmValues warns of options that are valid, but mean something else to sbatch.
func (q *Qsub) WarnOfSlurmValues() {
	if name := q.lastGiven("-N").Value; isNumber(name) {
		q.Warn("-N %s sets the job's name; for a number of nodes, write -l nodes=%[1]s", name)
	}
	if q.TorqueArray && isNumber(q.Array) {
		q.Warn("-t %s makes an array of one subjob; for a limit of %[1]s minutes, write -l walltime=%[1]s:00", q.Array)
	}
	for _, o := range []Option{{'o', q.Stdout}, {'e', q.Stderr}} {
		if !strings.Contains(o.Value, "%") {
			continue
		}
		if mark := regexp.MustCompile(`%\d{0,2}[jAax]`).FindString(o.Value); mark != "" {
			q.Warn("%s in -%c is not replaced; for a file for each job, name a directory or leave out -%[2]c",
				mark, o.Letter)
		}
	}
}

// isNumber reports whether a text is a number of at most nine digits.
func isNumber(text string) bool {
	return text != "" && len(text) <= 9 && strings.Trim(text, "0123456789") == ""
}

// SubjobAdvice says how to write an id that has Slurm's form, such as 11_2 or 11_[2-4]. For any other text, it
// returns "".
func SubjobAdvice(id string) string {
	parts := regexp.MustCompile(`^(\d+)_(?:(\d+)|\[([\d,-]+)\])(\.[\w.-]+)?$`).FindStringSubmatch(id)
	if parts == nil {
		return ""
	}
	return "for a subjob, write '" + parts[1] + "[" + parts[2] + parts[3] + "]" + parts[4] + "'"
}

// WithSubjobAdvice adds the advice of SubjobAdvice, if there is any, to the message about a bad id.
func WithSubjobAdvice(message, id string) string {
	if advice := SubjobAdvice(id); advice != "" {
		return message + "; " + advice
	}
	return message
}

// WithOptionAdvice adds advice to an error of Getopt that refuses one of some options, such as -u or --user. It leaves
// other errors as they are.
func WithOptionAdvice(err error, args []string, advice string, options ...string) error {
	for _, word := range args {
		name, _, _ := strings.Cut(word, "=")
		refusal := invalidLongOption(word)
		if len(word) > 1 && word[1] != '-' {
			name = word[:2]
			refusal = invalidLetter(rune(word[1]))
		}
		if slices.Contains(options, name) && errors.Is(err, refusal) {
			return Usagef("%v: %s", err, advice)
		}
	}
	return err
}
