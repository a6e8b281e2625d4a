package pbstext

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

// read applies a script's directives at noon on 31 January 2030.
func read(script string) (Qsub, error) {
	q := Qsub{Now: time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)}
	clean, err := Clean([]byte(script))
	if err != nil {
		return q, err
	}
	err = q.ReadDirectives(clean, "#PBS")
	// The tests compare what scripts mean, and not on which lines they say it.
	q.given = nil
	for i := range q.Resources {
		q.Resources[i].Line = 0
	}
	return q, err
}

func TestScriptsAsPeopleTypeThem(t *testing.T) {
	const clean = "#!/bin/sh\n#PBS -N name\n#PBS -l nodes=2:ppn=8,walltime=5:00\ntrue\n"
	want, err := read(clean)
	if err != nil || want.Name != "name" || len(want.Resources) != 2 {
		t.Fatal(want, err)
	}
	for _, script := range []string{
		strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.ReplaceAll(clean, "\n", "\r"),
		"\ufeff" + clean,
		strings.ReplaceAll(clean, " -", "\u00a0\u2013"),
		"#PBS -N \u201cname\u201d -lnodes=2:ppn=8, walltime=5:00",
		"\n# comment\n  #PBS  -N old\n##PBS -N off\n#PBS -N name # use -N other\n" +
			"#PBS -l \"nodes=2:ppn=8\" \\\n#PBS -l walltime=5:00\n",
	} {
		if got, err := read(script); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v", script, got, err)
		}
	}
}

func TestUnreadableDirectiveNamesItsLine(t *testing.T) {
	for _, directive := range []string{"-N two words", "-y", "-l 'open", "-r maybe", "-N", "-N caf\xe9"} {
		_, err := read("#!/bin/sh\n#PBS " + directive + "\n")
		if err == nil || !strings.HasPrefix(err.Error(), "line 2: ") {
			t.Errorf("%q gives %v", directive, err)
		}
	}
}

func TestLateDirectiveGivesAWarning(t *testing.T) {
	if q, err := read("true\n#PBS -N late\n"); err != nil || q.Name != "" || len(q.Warnings) != 1 {
		t.Fatal(q, err)
	}
}

func TestVariablesMerge(t *testing.T) {
	q, err := read("#PBS -v A=1,B=\"x,y\"\n#PBS -v A=2,C\n")
	want := []Pair{{Name: "B", Value: "x,y"}, {Name: "A", Value: "2"}, {Name: "C", Bare: true}}
	if err != nil || !reflect.DeepEqual(q.Variables, want) {
		t.Fatal(q.Variables, err)
	}
}

func TestShortTimesMeanTheNextSuchMoment(t *testing.T) {
	for text, want := range map[string]string{
		"1300":            "2030-01-31 13:00:00",
		"1100":            "2030-02-01 11:00:00",
		"301100":          "2030-03-30 11:00:00",
		"02290000":        "2032-02-29 00:00:00",
		"202901010000.30": "2029-01-01 00:00:30",
	} {
		q, err := read("#PBS -a " + text)
		got := q.NotBefore.Local().UTC().Format(time.DateTime)
		if err != nil || got != want {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
}

func TestQuotedValuesReadBack(t *testing.T) {
	for _, value := range []string{
		"plain", "two words", `a,b;c # d`, `"quoted"`, `back\slash\`, "it's", "x=y", " padded ",
		"a \u201ccurly\u201d one\u00a0",
	} {
		changes, err := ParseQmgr("set node n note = " + Quote(value))
		if err != nil || len(changes) != 1 || len(changes[0].Edits) != 1 || changes[0].Edits[0].Value != value {
			t.Errorf("%q gives %v, %v", value, changes, err)
		}
	}
}
