package admit

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"unicode"

	"purser/core/api"
	"purser/core/model"
)

// These bound the parts of a submission that limits in purser.toml do not.
const (
	maxName       = 1024
	maxSubmitArgs = 4096
	maxArgs       = 64 << 10
	maxWarnings   = 32
)

// checkSizes refuses a submission of which some part is too large.
func (a Admitter) checkSizes(s *api.Submission) error {
	limits := a.Config.Limits
	switch {
	case len(s.Script) > int(limits.Script):
		return model.Errorf(model.TooLarge, "the script is larger than the limit of %s (limits.script)", limits.Script)
	case len(s.Environment) > int(limits.Environment):
		return model.Errorf(model.TooLarge,
			"the environment is larger than the limit of %s (limits.environment)", limits.Environment)
	case len(s.Depends) > limits.Dependencies:
		return model.Errorf(model.TooLarge,
			"depend names more jobs than the limit of %d (limits.dependencies)", limits.Dependencies)
	case len(s.Name) > maxName:
		return model.Errorf(model.TooLarge, "the name is longer than the limit of %d bytes", maxName)
	case len(strings.Join(s.Args, " ")) > maxArgs:
		return model.Errorf(model.TooLarge, "the arguments are longer than the limit of %d bytes", maxArgs)
	case len(s.Warnings) > maxWarnings:
		return model.Errorf(model.TooLarge, "more than %d warnings", maxWarnings)
	}
	for _, entry := range s.Environment.Entries() {
		name, _, _ := strings.Cut(entry, "=")
		if len(entry) > model.MaxVariable {
			return model.Errorf(model.TooLarge, "the variable %.64s is longer than the kernel's limit of 128kb", name)
		}
	}
	return nil
}

// checkChangedSizes applies checkSizes to the parts that an alteration or a hook can make larger.
func (a Admitter) checkChangedSizes(c *candidate) error {
	return a.checkSizes(&api.Submission{Options: api.Options{Name: c.spec.Name}, Environment: c.environment})
}

// checkOptions validates a job's options. It repeats what qsub has checked, because any program may call the API.
func checkOptions(o *model.Options) error {
	if err := checkOptionTexts(o); err != nil {
		return err
	}
	absolute := path.IsAbs(o.WorkDir) && path.IsAbs(cmp.Or(o.InitDir, "/")) && path.IsAbs(cmp.Or(o.Shell, "/"))
	rules := []struct {
		ok      bool
		message string
	}{
		{!strings.ContainsFunc(o.Name, unicode.IsSpace), "name must have no spaces"},
		{absolute, "work_dir, init_dir and shell must be absolute paths"},
		{o.Priority >= -1024 && o.Priority <= 1023, "priority must be from -1024 to 1023"},
		{o.Join == "" || o.Join == "oe" || o.Join == "eo", "join must be oe or eo"},
		{len(o.Keep) <= 2 && strings.Trim(o.Keep, "oe") == "", "keep must be o, e or oe"},
		{len(o.Discard) <= 2 && strings.Trim(o.Discard, "oe") == "", "discard must be o, e or oe"},
		{cmp.Or(o.Dialect, model.Torque).Check() == nil, "dialect must be torque, openpbs or cplant, or be left out"},
		{o.Naming == model.Dashed || o.Naming == model.Dotted, "naming must be dotted, or left out"},
		{!o.PrivateDir || o.InitDir == "",
			"a job with a private directory starts there, so it cannot have init_dir (-d)"},
		{model.WithDefault(0, o.Umask)&^0o777 == 0, "umask must be from 0 to 0777"},
		{model.WithDefault(0, o.KillDelay) >= 0, "kill_delay must not be negative"},
		{o.NotBefore >= 0 && o.NotBefore.Local().Year() < 10000, "not_before must be between the years 1970 and 9999"},
		{
			!isPerProcessPath(o.Stdout) && !isPerProcessPath(o.Stderr),
			"output cannot go to /dev/stdout, /dev/stderr, /dev/fd or /proc; to merge the two streams, use -j",
		},
		{!strings.Contains(strings.Join(o.Args, ""), "\x00"), "args must not contain a NUL byte"},
	}
	for _, rule := range rules {
		if !rule.ok {
			return model.Errorf(model.BadValue, "%s", rule.message)
		}
	}
	return nil
}

// checkOptionTexts refuses an option whose text is too long, or holds a control character.
func checkOptionTexts(o *model.Options) error {
	fields := []struct{ name, text string }{
		{"name", o.Name},
		{"account", o.Account},
		{"project", o.Project},
		{"work_dir", o.WorkDir},
		{"init_dir", o.InitDir},
		{"stdout", o.Stdout},
		{"stderr", o.Stderr},
		{"shell", o.Shell},
		{"stem", o.OutputBaseName},
		{"extension", o.Extension},
		{"mail_points", o.MailPoints},
		{"mail_users", o.MailUsers},
	}
	for _, field := range fields {
		if err := model.CheckText(field.text); err != nil {
			return fmt.Errorf("%s: %w", field.name, err)
		}
	}
	for _, warning := range o.Warnings {
		if err := model.CheckText(warning); err != nil {
			return fmt.Errorf("warnings: %w", err)
		}
	}
	return nil
}

// isPerProcessPath reports whether the meaning of a path depends on the process that opens it.
func isPerProcessPath(file string) bool {
	file = path.Clean(file)
	return strings.HasPrefix(file, "/dev/std") || strings.HasPrefix(file, "/dev/fd/") ||
		strings.HasPrefix(file, "/proc/")
}
