// Package admit is the one way in for a job: defaults, then checks.
package admit

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"purser/core/admit/hooks"
	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
	"purser/core/state"
)

const (
	maxName       = 1024
	maxSubmitArgs = 4096
	maxArgs       = 64 << 10
	maxWarnings   = 32
	// MaxKillDelay is the seconds that a user may ask for between TERM and KILL, unless kill_delay is more.
	MaxKillDelay = 30
)

// Gate admits jobs against one snapshot.
type Gate struct {
	State  *state.State
	Config *config.Config
	// Past finds a job in the history, or returns nil.
	Past func(model.JobID) (*model.Job, error)
	// Advisor has the site's hooks, if there are any.
	hooks.Advisor
	Now model.Time
	// Survey may be nil.
	Survey *sched.Survey
	// Nodes may be nil.
	Nodes *NodeCache
	// NoSuggestions is for Why and WhyNew.
	NoSuggestions bool
	// unhooked is true where the site's hooks have been left out, and may yet fill something in.
	unhooked bool
}

// Admit turns a submission into a command and the blobs that go with it.
func (g Gate) Admit(who Asker, s *api.Submission) (state.Command, model.Blobs, error) {
	t, submit, err := g.receive(who, s)
	if err == nil {
		t, err = g.enter(t, cmp.Or(t.spec.Queue, g.State.Server.DefaultQueue))
	}
	if err != nil {
		return state.Command{}, nil, who.Doubt(err)
	}
	blobs := model.Blobs{}
	t.spec.Script, t.spec.Environment = blobs.Add(s.Script), blobs.Add(t.environment)
	submit.Spec, submit.Holds, submit.Comment, submit.Trace = t.finalSpec(), submit.Holds|t.holds, t.comment, t.trace
	submit.HoldReason = t.holdReason
	return state.Command{Submit: submit, Txn: t.txn}, blobs, nil
}

// receive settles all that does not depend on the queue.
func (g Gate) receive(asker Asker, s *api.Submission) (t ticket, submit *state.Submit, err error) {
	who := asker.Person
	if err := cmp.Or(g.checkSizes(s), checkOptions(&s.Options), g.checkSubmitter(who, s)); err != nil {
		return t, nil, err
	}
	spec := &model.Spec{Options: s.Options, Owner: who.User, SubmitHost: who.Host}
	spec.Name, spec.Group, spec.GroupChosen = cmp.Or(s.Name, "STDIN"), who.Group, s.Group != ""
	if len(spec.SubmitArgs) > maxSubmitArgs {
		spec.SubmitArgs = strings.ToValidUTF8(spec.SubmitArgs[:maxSubmitArgs], "") + "..."
	}
	if s.MailUsers != "" || s.MailPoints != "" && s.MailPoints != "n" && s.MailPoints != "p" {
		if _, unusable := spec.Recipients(); g.Config.Server.Mailer(g.State.Server) == "" {
			spec.Warnings = append(slices.Clip(spec.Warnings), "this server sends no mail")
		} else if len(unusable) > 0 {
			spec.Warnings = append(slices.Clip(spec.Warnings), fmt.Sprintf("no mail goes to %.80q; -M takes up to ten plain addresses", unusable[0]))
		}
	}
	submit = &state.Submit{Settings: g.State.Revisions.Settings, Spec: spec}
	if s.Hold {
		submit.Holds = model.UserHold
	}
	if spec.Given, err = g.parse(spec, s.Resources); err != nil {
		return t, nil, err
	}
	if _, err := g.build(spec.Given); err != nil {
		return t, nil, err
	}
	if err := cmp.Or(g.settleArray(submit, s.Array), g.settleStages(spec), g.settleReservation(spec, s.Reservation), settleInteractive(submit)); err != nil {
		return t, nil, err
	}
	err = g.settleDependencies(submit, s)
	spec.Chosen = append(chosenOptions(&s.Options), spec.Given.Bounded().Names()...)
	t = newTicket(asker, &model.Job{Spec: spec, Phase: model.Pending, Holds: submit.Holds, Array: submit.Array, Created: g.Now, ID: model.PlainID(g.State.NextJob)})
	t.environment, t.held, t.waiting = append(model.Environment{}, s.Environment...), s.Hold || len(submit.Depends)+submit.Awaits > 0, s.NotBefore != 0
	return t, submit, err
}

func chosenOptions(o *model.Options) (names []string) {
	for name, chosen := range map[string]bool{"name": o.Name != "", "queue": o.Queue != "", "account": o.Account != "", "project": o.Project != "",
		"priority": o.Priority != 0, "rerunnable": o.NoRerun, "exclusive": o.Exclusive} {
		if chosen {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (g Gate) checkSizes(s *api.Submission) error {
	switch limits := g.Config.Limits; {
	case len(s.Script) > int(limits.Script):
		return model.Errorf(model.TooLarge, "the script is larger than the limit of %s (limits.script)", limits.Script)
	case len(s.Environment) > int(limits.Environment):
		return model.Errorf(model.TooLarge, "the environment is larger than the limit of %s (limits.environment)", limits.Environment)
	case len(s.Depends) > limits.Dependencies:
		return model.Errorf(model.TooLarge, "depend names more jobs than the limit of %d (limits.dependencies)", limits.Dependencies)
	case len(s.Name) > maxName:
		return model.Errorf(model.TooLarge, "the name is longer than the limit of %d bytes", maxName)
	case len(strings.Join(s.Args, " ")) > maxArgs:
		return model.Errorf(model.TooLarge, "the arguments are longer than the limit of %d bytes", maxArgs)
	case len(s.Warnings) > maxWarnings:
		return model.Errorf(model.TooLarge, "more than %d warnings", maxWarnings)
	}
	for _, entry := range s.Environment.Entries() {
		if name, _, _ := strings.Cut(entry, "="); len(entry) > model.MaxVariable {
			return model.Errorf(model.TooLarge, "the variable %.64s is longer than the kernel's limit of 128kb", name)
		}
	}
	return nil
}

// checkOptions trusts nothing that qsub has checked, because any program may call the API.
func checkOptions(o *model.Options) error {
	texts := [][2]string{{"name", o.Name}, {"account", o.Account}, {"project", o.Project}, {"work_dir", o.WorkDir}, {"init_dir", o.InitDir},
		{"stdout", o.Stdout}, {"stderr", o.Stderr}, {"shell", o.Shell}, {"stem", o.Stem}, {"extension", o.Extension}, {"mail_points", o.MailPoints}, {"mail_users", o.MailUsers}}
	for _, warning := range o.Warnings {
		texts = append(texts, [2]string{"warnings", warning})
	}
	for _, text := range texts {
		if err := model.CheckText(text[1]); err != nil {
			return fmt.Errorf("%s: %w", text[0], err)
		}
	}
	for _, rule := range []struct {
		holds  bool
		wanted string
	}{
		{!strings.ContainsFunc(o.Name, unicode.IsSpace), "name must have no spaces"},
		{path.IsAbs(o.WorkDir) && path.IsAbs(cmp.Or(o.InitDir, "/")) && path.IsAbs(cmp.Or(o.Shell, "/")), "work_dir, init_dir and shell must be absolute paths"},
		{o.Priority >= -1024 && o.Priority <= 1023, "priority must be from -1024 to 1023"},
		{o.Join == "" || o.Join == "oe" || o.Join == "eo", "join must be oe or eo"},
		{len(o.Keep) <= 2 && strings.Trim(o.Keep, "oe") == "", "keep must be o, e or oe"},
		{len(o.Discard) <= 2 && strings.Trim(o.Discard, "oe") == "", "discard must be o, e or oe"},
		{o.Naming == model.Dashed || o.Naming == model.Dotted, "naming must be dotted, or left out"},
		{!o.PrivateDir || o.InitDir == "", "a job with a private directory starts there, and has no init_dir"},
		{model.Or(0, o.Umask)&^0o777 == 0, "umask must be from 0 to 0777"},
		{model.Or(0, o.KillDelay) >= 0, "kill_delay must not be negative"},
		{o.NotBefore >= 0 && o.NotBefore.Clock().Year() < 10000, "not_before must be between the years 1970 and 9999"},
		{!namesOwnFile(o.Stdout) && !namesOwnFile(o.Stderr), "a job has no /dev/stdout, /dev/stderr, /dev/fd or /proc to write its output to; -j joins the streams"},
		{!strings.Contains(strings.Join(o.Args, ""), "\x00"), "args must hold no NUL"},
	} {
		if !rule.holds {
			return model.Errorf(model.BadValue, "%s", rule.wanted)
		}
	}
	return nil
}

// namesOwnFile is true of a path whose meaning depends on the process that opens it.
func namesOwnFile(file string) bool {
	return slices.ContainsFunc([]string{"/dev/std", "/dev/fd/", "/proc/"}, func(prefix string) bool { return strings.HasPrefix(path.Clean(file), prefix) })
}

func (g Gate) checkSubmitter(who model.Person, s *api.Submission) error {
	switch {
	case s.User != "" && s.User != who.User:
		return model.Errorf(model.BadUser, "%s cannot submit a job as %q", who.User, s.User)
	case s.Server != "" && !model.SameHost(s.Server, g.State.Server.Name):
		return model.Errorf(model.UnknownQueue, "this server is %s, not %q", g.State.Server.Name, s.Server)
	}
	return g.checkPerson(who)
}

func (g Gate) checkPerson(who model.Person) error {
	if who.Root && !model.Listed(g.State.Server.Roots, who.User, who.Host) {
		return model.Errorf(model.BadUser, "root's jobs are refused unless acl_roots allows them")
	}
	if list, refused := g.State.Server.Refuses(who); refused {
		return model.Errorf(model.Forbidden, "the server's acl_%s does not admit %s@%s", list, who.User, who.Host)
	}
	return nil
}

// checkCredentials keeps users from choosing their own priority, or a fresh share. A hook may choose for them.
func (g Gate) checkCredentials(t *ticket) error { return cmp.Or(g.checkQoS(t), g.checkAccount(t)) }

func (g Gate) checkQoS(t *ticket) error {
	policy, spec, who := &g.Config.Scheduler, &t.spec, t.owner
	name := spec.Given.Get(resource.QoS).Text
	qos, known := policy.QoS[name]
	kept := t.stored != nil && name == t.stored.Spec.Given.Get(resource.QoS).Text && !t.lapsed(resource.QoS, name)
	switch {
	// A job that had it by its queue or account must not take it along to another.
	case name == "" || kept && (!known || !qos.Admits(who, t.stored.Spec) || t.asker.Operator || t.asker.Hook || t.hadFromHook(resource.QoS, name)):
	case len(policy.QoS) == 0:
		// That is for checkMeaningless.
	case !known:
		return model.Errorf(model.BadValue, "there is no qos %q; the nearest is %s", name, resource.Nearest(name, slices.Sorted(maps.Keys(policy.QoS))))
	case !qos.Admits(who, spec) && !t.setByHook(resource.QoS):
		return model.Errorf(model.Forbidden, "qos %s is not for %s%s", name, who.User, qos.Circumstances(spec))
	}
	return nil
}

func (g Gate) checkAccount(t *ticket) error {
	policy, spec, who := &g.Config.Scheduler, &t.spec, t.owner
	_, open := policy.Accounts[config.Others]
	switch account, known := policy.Accounts[spec.Account]; {
	// A hook of the destination may give one.
	case spec.Account == "" && (g.unhooked || g.State.Queues.Get(spec.Queue).Route):
	case t.stored != nil && spec.Account == t.stored.Spec.Account && !t.lapsed("account", spec.Account) && (spec.Account != "" || t.trail == nil):
	case spec.Account == "" && !open && policy.FairShare.By == "account":
		return model.Errorf(model.Forbidden, "fair share goes by account here; name one with -A")
	case !known && !open && policy.FairShare.By == "account":
		return model.Errorf(model.BadValue, "there is no account %q", spec.Account)
	case len(account.Users) > 0 && !model.Listed(account.Users, who.User, who.Host) && !t.setByHook("account"):
		return model.Errorf(model.Forbidden, "account %s is not for %s", spec.Account, who.User)
	}
	return nil
}

func (g Gate) settleArray(submit *state.Submit, text string) (err error) {
	if text == "" {
		return nil
	}
	if submit.Array, err = model.ParseArray(text); err != nil {
		return err
	}
	size := submit.Array.Members.Len()
	if limit := g.Config.Limits.ArrayMembers; size > limit {
		return model.Errorf(model.ArrayTooLarge, "%d members are more than the limit of %d (limits.array_members)", size, limit)
	}
	if limit := g.State.Server.MaxArraySize; limit != nil && int64(size) > *limit {
		return model.Errorf(model.ArrayTooLarge, "%d members are more than the limit of %d (max_job_array_size)", size, *limit)
	}
	return nil
}

func (g Gate) settleDependencies(submit *state.Submit, s *api.Submission) error {
	if submit.Awaits = s.Awaits; s.Awaits < 0 || s.Awaits > g.Config.Limits.Dependencies {
		return model.Errorf(model.BadDependency, "on:%d is not from 0 to the limit of %d (limits.dependencies)", s.Awaits, g.Config.Limits.Dependencies)
	}
	for _, ref := range s.Depends {
		dependency := model.Dependency{On: ref.On, Parent: ref.Job.ID, Count: ref.Count}
		parent, err := g.findParent(submit, ref.Job)
		switch {
		case err != nil:
			return err
		case parent == nil:
			return model.Errorf(model.BadDependency, "there is no job %s", ref.Job)
		case !ref.On.Valid():
			return model.Errorf(model.BadDependency, "%q is not a condition", ref.On)
		case ref.Count < 0 || ref.Count > parent.Progress().Total || ref.Count > 0 && (ref.Before || parent.Array == nil):
			return model.Errorf(model.BadDependency, "job %s cannot meet a count of %d", ref.Job, ref.Count)
		case ref.Before:
			submit.Before = append(submit.Before, dependency)
		default:
			submit.Depends = append(submit.Depends, dependency)
		}
	}
	return nil
}

func (g Gate) findParent(submit *state.Submit, ref model.JobRef) (*model.Job, error) {
	if !ref.IsOn(g.State.Server.Name) {
		return nil, nil
	}
	if parent := g.State.Find(ref.ID); parent != nil {
		return parent, nil
	}
	parent, err := g.Past(ref.ID)
	if parent != nil {
		submit.Archived = append(submit.Archived, state.ArchivedParent{ID: ref.ID, Progress: parent.Progress()})
	}
	return parent, err
}
