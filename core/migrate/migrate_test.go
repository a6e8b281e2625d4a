package migrate

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
)

var noon = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)

// texts holds the contents of the files to import, by their kind.
type texts map[string]string

func (t texts) plan() (*Plan, error) { return NewPlan(NewSite("head", noon), t.files()) }

func (t texts) files() (files Files) {
	one := func(name string) *File {
		if text, given := t[name]; given {
			return &File{name, []byte(text)}
		}
		return nil
	}
	files.Maui = one("maui")
	files.SchedConfig = one("sched")
	files.ResourceGroup = one("tree")
	files.Holidays = one("holidays")
	files.DedicatedTime = one("dedicated")
	if file := one("qmgr"); file != nil {
		files.Qmgr = []File{*file}
	}
	if file := one("nodes"); file != nil {
		files.Nodes = []File{*file}
	}
	if file := one("accounting"); file != nil {
		files.Accounting = func(yield func(File, error) bool) { yield(*file, nil) }
	}
	return files
}

// with returns a copy with more text at the end of one file.
func (t texts) with(name, more string) texts {
	joined := texts{name: more}
	for other, text := range t {
		joined[other] = text + joined[other]
	}
	return joined
}

func (t texts) mustPlan(test *testing.T) *Plan {
	test.Helper()
	plan, err := t.plan()
	if err != nil {
		test.Fatalf("%v: %v", t, err)
	}
	return plan
}

// outcome returns everything that a plan does: its changes as qmgr statements, and its [scheduler].
func outcome(plan *Plan) string {
	var lines []string
	for _, change := range plan.Request.Changes {
		lines = append(lines, change.String())
	}
	for _, standing := range plan.Request.Standing {
		lines = append(lines, fmt.Sprintf("%+v", standing))
	}
	for _, setting := range plan.Scheduler.SettingsNotIn(new(config.DefaultScheduler())) {
		lines = append(lines, setting.Key[1:].String()+" = "+setting.Value)
	}
	return strings.Join(append(lines, fmt.Sprint("next ", plan.Request.NextJob)), "\n")
}

// checkForms appends each row's form to a file, and checks the plan. A row is "FORM | VERDICTS | TEXT".
//
// VERDICTS has c for carried over, n for not needed and u for unsupported. TEXT must occur in the outcome or in
// what the plan says. In FORM, a backslash and n separate lines, and only the last line's verdicts are checked.
func checkForms(t *testing.T, base texts, file, rows string) {
	for row := range strings.Lines(strings.TrimSpace(rows)) {
		cells := append(strings.Split(strings.TrimSpace(row), " | "), "")
		files := base.with(file, strings.ReplaceAll(strings.TrimSpace(cells[0]), `\n`, "\n")+"\n")
		plan, err := files.plan()
		if err != nil {
			t.Errorf("%s: %v", cells[0], err)
			continue
		}
		var verdicts []string
		said := outcome(plan) + "\n" + strings.Join(plan.Notes, "\n")
		for _, item := range plan.Items {
			if item.File == file && item.Line == strings.Count(files[file], "\n") {
				verdicts = append(verdicts, string(item.Verdict[:1]))
				said += "\n" + item.Detail
			}
			if item.Verdict != Carried && item.Detail == "" {
				t.Errorf("%s: %s is %s, and the plan does not say why", cells[0], item.Setting, item.Verdict)
			}
		}
		slices.Sort(verdicts)
		if strings.Join(slices.Compact(verdicts), "") != cells[1] || !strings.Contains(said, cells[2]) {
			t.Errorf("%s: the verdicts are %v, not %s with %q:\n%s", cells[0], verdicts, cells[1], cells[2], said)
		}
	}
}

var sample = texts{
	"qmgr": `create resource rack type=string, flag=h
create queue short
set queue short queue_type = Execution
set queue short comment = "for tests"
set queue short acl_users = ann
set queue short acl_users += ben
set server default_queue = short
set server next_job_number = 41
`,
	"nodes": "n1 np=8 fast\nn2.example.org np=4 gpus=2\n",
	"maui": `FSPOLICY DEDICATEDPS
FSUSERWEIGHT 5
USERCFG[DEFAULT] FSTARGET=25.0 MAXJOB=5,10
USERCFG[ann] PRIORITY=-100 QDEF=low
SRCFG[day] HOSTLIST=n1 CLASSLIST=short STARTTIME=8:00:00 ENDTIME=17:00:00
`,
	"accounting": "03/04/2026 11:00:00;E;77.old;user=ann group=staff queue=short " +
		"start=1772618400 end=1772622000 exec_host=n1/0-3\n",
}

var openPBSSample = texts{
	"sched": "by_queue: True prime\nfair_share: true ALL\njob_sort_key: \"ncpus HIGH\" ALL\nunknown_shares: 5\n",
	"tree":  "science 10 root 30\nann 11 science 2\n",
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	replace := func(oldAndNew ...string) func(string) string { return strings.NewReplacer(oldAndNew...).Replace }
	replacePattern := func(pattern, replacement string) func(string) string {
		return func(text string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, replacement) }
	}
	toCRLF := replace("\n", "\r\n")
	for name, change := range map[string]func(string) string{
		"Windows":         func(text string) string { return "\ufeff" + toCRLF(text) },
		"old Mac":         replace("\n", "\r"),
		"mixed line ends": func(text string) string { return strings.Replace(toCRLF(text), "\r", "", 1) },
		"no last newline": strings.TrimSpace,
		"padding":         replace("\n", " \t\n\n  "),
		"comments":        replace("\n", "  # it's caf\xc3\xa9\n# caf\xe9\n"),
		// The space in the quoted comment "for tests" is part of a value, and stays.
		"tabs":            replace("for ", "for ", " ", "\t"),
		"no-break spaces": replace("for ", "for ", " ", "\u00a0"),
		"spaces round =":  replacePattern(`(\w)=`, "$1 = "),
		"none round =":    replacePattern(` (\+?=) `, "$1"),
		"curly quotes":    replacePattern(`"(.*)"`, "\u201c$1\u201d"),
		"en dash":         replace("=-", "=\u2013"),
		"lower case": replace("USERCFG", "usercfg", "DEFAULT", "default",
			"FSPOLICY DEDICATEDPS", "fspolicy dedicatedps", "MAXJOB", "MaxJob", "ALL", "all"),
		"capitals":         replace("set queue", "SET QUEUE", "np=", "NP=", "by_queue", "BY_QUEUE", "n1 np", "N1 np"),
		"continued":        replace(" QDEF", " \\\n  QDEF", " gpus", " \\\n gpus"),
		"space in a pair":  replace("5,10", "5, 10"),
		"space before [":   replace("CFG[", "CFG ["),
		"qmgr's greeting":  replace("create resource", "Max open servers: 9\ncreate resource"),
		"semicolon at end": replace("= short\n", "= short;\n"),
	} {
		for _, clean := range []texts{sample, openPBSSample} {
			loose := texts{}
			for file, text := range clean {
				// No one types an accounting file.
				loose[file] = text
				if file != "accounting" || name == "Windows" || name == "no last newline" {
					loose[file] = change(text)
				}
			}
			want := clean.mustPlan(t)
			got := loose.mustPlan(t)
			if outcome(got) != outcome(want) || !reflect.DeepEqual(got.Request.Usage, want.Request.Usage) {
				t.Errorf("%s gives\n%s\nand not\n%s", name, outcome(got), outcome(want))
			}
		}
	}
}

func TestAFileThatCannotBeUsedIsRefused(t *testing.T) {
	wrongKinds := map[string]string{"qmgr": sample["maui"], "maui": "<html>\n", "tree": sample["nodes"][:12]}
	for file, text := range wrongKinds {
		if _, err := (texts{file: text}).plan(); err == nil || !strings.HasPrefix(err.Error(), file+":1: ") {
			t.Errorf("another kind of file as %s gives %v", file, err)
		}
	}
	for _, file := range []string{"qmgr", "nodes", "maui", "sched", "tree", "accounting"} {
		_, err := texts{file: "\xff\xfes\x00"}.plan()
		if err == nil || !strings.HasPrefix(err.Error(), file+": it is saved as UTF-16") {
			t.Errorf("UTF-16 as %s gives %v", file, err)
		}
	}
}

func TestAccountingSeedsFairShare(t *testing.T) {
	record := func(kind, id, user, hosts string, hoursAgo int64) string {
		end := noon.Unix() - hoursAgo*3600
		return fmt.Sprintf("03/04/2026 11:00:00;%s;%s;user=%s group=g account=\"my acct\" jobname=user=eve "+
			"queue=q start=%d exec_host=%s end=%d\n", kind, id, user, end-60, hosts, end)
	}
	records := []string{
		record("E", "1.old", "ranges", "a/0-2,5+b/0-3", 0),
		record("E", "1.old", "ranges", "a/0-2,5+b/0-3", 0),
		record("E", "2.old", "slots", "a/0+a/1", 0),
		record("R", "3.old", "chunks", "a/0*4+b/1*2", 0),
		record("E", "4.old", "faded", "a/0*8", 7*24),
		record("E", "5[].old", "members", "a/0", 0),
		record("E", "5[1].old", "members", "a/0", 0),
		record("S", "6.old", "started", "a/0", 0),
		"03/04/2026 11:00:00;R;7.old;\n",
		"03/04/2026 11:00:00;U;R90.old;requestor=ann\n",
		"03/04/2026 11:00:00;E;8.old;user=cut gro",
	}
	plan := texts{"accounting": strings.Join(records, "")}.mustPlan(t)
	got := map[string]float64{}
	for _, use := range plan.Request.Usage {
		got[use.User] = math.Round(use.CoreSeconds / 60)
		if use.Account != "my acct" {
			t.Errorf("the account of %s is %q", use.User, use.Account)
		}
	}
	want := map[string]float64{"ranges": 8, "slots": 2, "chunks": 6, "faded": 4, "members": 1}
	if !reflect.DeepEqual(got, want) || plan.Request.NextJob != 91 {
		t.Errorf("the core-minutes are %v, and the next job is %d", got, plan.Request.NextJob)
	}
	isCutRecord := func(item Item) bool { return item.Verdict == Unsupported && item.Line == 11 }
	if !slices.ContainsFunc(plan.Items, isCutRecord) {
		t.Errorf("the record that was cut short is not named: %v", plan.Items)
	}
	_, err := texts{"accounting": "Dear diary\n"}.plan()
	if err == nil || !strings.Contains(err.Error(), "accounting:1: the line is not an accounting record") {
		t.Error(err)
	}
}

func TestPursersOwnRecordsChargeExclusiveCores(t *testing.T) {
	record := fmt.Sprintf("03/04/2026 12:00:00;E;1.head;user=ann account=50%%25%%20off start=%d end=%d "+
		"exec_host=a/0 resources_kept.ncpus=8\n", noon.Unix()-60, noon.Unix())
	use := texts{"accounting": record}.mustPlan(t).Request.Usage
	if len(use) != 1 || use[0].Account != "50% off" || math.Round(use[0].CoreSeconds/60) != 8 {
		t.Errorf("%+v", use)
	}
}

// fuzz checks that a file is either refused by name, or gives a plan that the head and purser.toml accept.
func fuzz(f *testing.F, base texts, file string, seeds ...string) {
	for _, seed := range seeds {
		for row := range strings.Lines(seed) {
			form, _, _ := strings.Cut(row, " | ")
			f.Add(base[file] + strings.ReplaceAll(form, `\n`, "\n"))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		files := base.with(file, "")
		files[file] = text
		plan, err := files.plan()
		if err != nil {
			if !regexp.MustCompile(`^\w+(:\d+)?: `).MatchString(err.Error()) {
				t.Errorf("no file is named: %v", err)
			}
			return
		}
		if _, err := config.Rewrite("", &plan.Scheduler); err != nil {
			t.Error(err)
		}
		for _, use := range plan.Request.Usage {
			if !(use.CoreSeconds >= 0 && use.CoreSeconds <= model.MaxCoreSeconds) {
				t.Errorf("%s has used %g", use.User, use.CoreSeconds)
			}
		}
		for _, standing := range plan.Request.Standing {
			if err := api.ModelWeekly(standing.Weekly).Check(); err != nil {
				t.Error(err)
			}
		}
	})
}

func FuzzDump(f *testing.F)          { fuzz(f, texts{"qmgr": sample["qmgr"]}, "qmgr", dumpForms) }
func FuzzNodes(f *testing.F)         { fuzz(f, texts{}, "nodes", nodeForms) }
func FuzzMaui(f *testing.F)          { fuzz(f, mauiSite, "maui", mauiForms) }
func FuzzSchedConfig(f *testing.F)   { fuzz(f, openPBSSample, "sched", schedForms) }
func FuzzResourceGroup(f *testing.F) { fuzz(f, openPBSSample, "tree", "ben 12 unknown 0") }
func FuzzAccounting(f *testing.F)    { fuzz(f, texts{}, "accounting", sample["accounting"]) }
