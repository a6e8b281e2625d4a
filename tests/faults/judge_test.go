//go:build system

package faults

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"purser/tests/harness"
)

// trace is what the runs of one job wrote to the journal.
type trace struct {
	// token names the qsub that made the job.
	token string
	// words counts each word that the runs wrote, such as begin and end.
	words tally
}

// readJournal returns the trace of each job that ran, by id.
func readJournal(t *testing.T, n *harness.Network) map[string]*trace {
	traces := map[string]*trace{}
	for line := range strings.Lines(n.Switch.Run("cat journal")) {
		var word, id, token string
		_, err := fmt.Sscan(line, &word, &id, &token)
		harness.Check(t, err)
		if traces[id] == nil {
			traces[id] = &trace{token, tally{}}
		} else if traces[id].token != token {
			t.Errorf("job %s ran for both %s and %s", id, traces[id].token, token)
		}
		traces[id].words[word]++
	}
	return traces
}

// jobRecords sums up one job's accounting records: the letters of their types in order, and the last exit status.
type jobRecords struct{ letters, status string }

var exitStatus = regexp.MustCompile(` Exit_status=(\S+)`)

// readAccounting returns each job's account, by id. It runs one more job first, and waits for that job's last record on
// every head, so that the files are complete. They must be the same on all heads.
func readAccounting(t *testing.T, n *harness.Network) map[string]jobRecords {
	last := n.Hosts[heads[0]].As("ann").Submit("-j oe -o /dev/null", "true")
	var first string
	for _, name := range heads {
		h := n.Hosts[name]
		files := "cat " + h.StateDir() + "/accounting/*"
		h.Until(files+" | tail -n 1", ";E;"+last)
		records := h.Run(files)
		if first == "" {
			first = records
		} else if records != first {
			t.Errorf("%s has other accounting records than %s", name, heads[0])
		}
	}
	accounts := map[string]jobRecords{}
	for line := range strings.Lines(first) {
		fields := strings.SplitN(line, ";", 4)
		a := accounts[fields[2]]
		a.letters += fields[1]
		if fields[1] == "E" {
			a.status = exitStatus.FindStringSubmatch(fields[3])[1]
		}
		accounts[fields[2]] = a
	}
	delete(accounts, last)
	return accounts
}

// verdict has the violations that a campaign showed, and counts of its outcomes.
type verdict struct {
	findings []string
	counts   tally
}

func (v *verdict) addFinding(format string, args ...any) {
	v.findings = append(v.findings, fmt.Sprintf(format, args...))
}

// validRecordTypes matches the record types of a valid job: one Q, then an R or an E for each S, and one final ending.
var validRecordTypes = regexp.MustCompile(`^Q(SR)*(SD*E|D)$`)

// judge compares what qsub acknowledged with what the jobs wrote and what the accounting says.
func judge(submissions []*submission, traces map[string]*trace, accounts map[string]jobRecords) verdict {
	v := verdict{counts: tally{}}
	numbers := map[string]string{}
	byToken := map[string]*submission{}
	for _, s := range submissions {
		byToken[s.token] = s
		if s.id == "" {
			v.counts["qsub: gave up or was refused"]++
			continue
		}
		v.counts["qsub: printed an id"]++
		numbers[s.token] = numberOf(s.id)
		for index := range s.members {
			id := strings.Replace(s.id, "[]", fmt.Sprintf("[%d]", index+1), 1)
			v.judgeAcknowledged(s, id, traces[id], accounts[id])
		}
	}
	for id, a := range accounts {
		v.counts["runs: requeued"] += strings.Count(a.letters, "R")
		if !validRecordTypes.MatchString(a.letters) {
			v.addFinding("job %s has the records %s", id, a.letters)
		}
	}
	for id, tr := range traces {
		if numbers[tr.token] == "" {
			numbers[tr.token] = numberOf(id)
			v.counts["qsub: gave up, and its job ran"]++
		}
		v.judgeRuns(byToken[tr.token], id, tr, accounts[id])
		if numbers[tr.token] != numberOf(id) {
			v.addFinding("one qsub has made the jobs %s and %s", numbers[tr.token], id)
		}
	}
	return v
}

func numberOf(id string) string { return id[:strings.IndexAny(id, "[.")] }

// judgeAcknowledged checks that a job did its work, or else was deleted by its owner or reported as lost.
func (v *verdict) judgeAcknowledged(s *submission, id string, tr *trace, a jobRecords) {
	const lost = "-4"
	const maxLosses = 5
	v.counts["jobs: acknowledged"]++
	switch {
	case tr != nil && tr.token != s.token:
		v.addFinding("job %s was acknowledged for %s, and ran for %s", id, s.token, tr.token)
	case a.status == "0" && tr != nil && tr.words["end"] > 0:
		v.counts["jobs: succeeded"]++
	case s.kind == "doomed" && strings.Contains(a.letters, "D"):
		v.counts["jobs: deleted by their owners"]++
	case a.status == lost && (s.once || strings.Count(a.letters, "S") >= maxLosses):
		v.counts["jobs: not rerunnable, and reported lost"]++
	default:
		v.addFinding("job %s (%+v) is lost: it has the records %+v, and wrote %v", id, *s, a, tr)
	}
}

// judgeRuns checks that a job had its cores to itself, and ran no more often than it was allowed to.
func (v *verdict) judgeRuns(s *submission, id string, tr *trace, a jobRecords) {
	begun := tr.words["begin"]
	v.counts["runs: begun"] += begun
	switch {
	case tr.words["shared"]+tr.words["misplaced"] > 0:
		v.addFinding("job %s did not have its cores to itself: %s", id, tr.words)
	case begun > 1 && s.once:
		v.addFinding("job %s was sent with -r n, and began %d times", id, begun)
	case begun > strings.Count(a.letters, "S"):
		v.addFinding("job %s began %d times, and has the records %s", id, begun, a.letters)
	}
}

func TestJudgeFindsEachKindOfViolation(t *testing.T) {
	ran := func(token string, begun int, extra string) *trace {
		return &trace{token, tally{"begin": begun, "end": 1, extra: 1}}
	}
	for finding, c := range map[string]struct {
		traces   map[string]*trace
		accounts map[string]jobRecords
	}{
		"is lost": {
			accounts: map[string]jobRecords{"1.h": {"QSE", "0"}},
		},
		"has made the jobs": {
			traces:   map[string]*trace{"1.h": ran("a", 1, ""), "2.h": ran("a", 1, "")},
			accounts: map[string]jobRecords{"1.h": {"QSE", "0"}, "2.h": {"QSE", "0"}},
		},
		"-r n": {
			traces:   map[string]*trace{"1.h": ran("a", 2, "")},
			accounts: map[string]jobRecords{"1.h": {"QSRSE", "0"}},
		},
		"cores to itself": {
			traces:   map[string]*trace{"1.h": ran("a", 1, "shared")},
			accounts: map[string]jobRecords{"1.h": {"QSE", "0"}},
		},
		"has the records QSEE": {
			traces:   map[string]*trace{"1.h": ran("a", 1, "")},
			accounts: map[string]jobRecords{"1.h": {"QSEE", "0"}},
		},
	} {
		v := judge([]*submission{{token: "a", members: 1, once: true, id: "1.h"}}, c.traces, c.accounts)
		if len(v.findings) != 1 || !strings.Contains(v.findings[0], finding) {
			t.Errorf("want %q, and have %q", finding, v.findings)
		}
	}
}
