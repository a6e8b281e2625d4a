package pbstext

import (
	"strings"
	"testing"
	"unicode/utf8"

	"purser/core/model"
)

var qmgrForms = map[string]string{
	"p s":                                 "print server",
	"s s scheduling=t":                    "set server scheduling = t",
	"SET SERVER head managers+=a@b":       "set server head managers += a@b",
	"set server managers -= a@b":          "set server managers -= a@b",
	"c q a, b queue_type = e, enabled=t":  "create queue a,b queue_type = e, enabled = t",
	"set queues enabled = t":              "set queue enabled = t",
	"unset queue max_running":             "unset queue max_running",
	"u q a max_running, comment":          "unset queue a max_running, comment",
	"s q a acl_users = x,y":               "set queue a acl_users = x,y",
	"s s max_run = [u:a=1],[o:PBS_ALL=2]": "set server max_run = [u:a=1],[o:PBS_ALL=2]",
	"s n 1st note = it's bad":             "set node 1st note = it's bad",
	"a q a":                               "active queue a",
	"l sched":                             "list sched",
	"set sched default scheduling=t":      "set sched default scheduling = t",
	"l pbshook":                           "list hook",
	"import hook h application/x-python default f.py": "import hook h",
}

func TestQmgrForms(t *testing.T) {
	for line, want := range qmgrForms {
		if changes, err := ParseQmgr(line); err != nil || len(changes) != 1 || changes[0].String() != want {
			t.Errorf("%q gives %v, %v", line, changes, err)
		}
	}
}

// FuzzQmgr checks that no script crashes the parser, and that any value which can be set reads back from a dump.
func FuzzQmgr(f *testing.F) {
	for line := range qmgrForms {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		statements, _ := ReadQmgr([]byte(text))
		for _, s := range statements {
			if s.Number < 1 || s.Number > 1+strings.Count(text, "\n")+strings.Count(text, "\r") ||
				s.Err == nil && s.Verb == "" {
				t.Errorf("%+v", s)
			}
		}
		if !utf8.ValidString(text) || model.CheckText(text) != nil {
			return
		}
		statements, err := ReadQmgr([]byte("set node n note = " + Quote(text) + "\nlist server\n"))
		if err != nil || len(statements) != 2 || len(statements[0].Edits) != 1 || statements[0].Edits[0].Value != text {
			t.Errorf("it reads back as %+v, %v", statements, err)
		}
	})
}
