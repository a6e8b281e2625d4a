//go:build system

package faults

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"purser/tests/harness"
)

// trace is what the runs of one job wrote.
type trace struct {
	token string
	said  tally
}

func readJournal(t *testing.T, n *harness.Network) map[string]*trace {
	traces := map[string]*trace{}
	for line := range strings.Lines(n.Switch.Run("cat journal")) {
		var word, id, token string
		_, err := fmt.Sscan(line, &word, &id, &token)
		if harness.Check(t, err); traces[id] == nil {
			traces[id] = &trace{token, tally{}}
		} else if traces[id].token != token {
			t.Errorf("job %s ran for both %s and %s", id, traces[id].token, token)
		}
		traces[id].said[word]++
	}
	return traces
}

// account is one job's records: their letters in order, and the last exit status.
type account struct{ letters, status string }

var exitStatus = regexp.MustCompile(` Exit_status=(\S+)`)

// readAccounting waits for the heads to have the same records, with one for each job that has left.
func readAccounting(t *testing.T, n *harness.Network) map[string]account {
	last := n.Hosts[heads[0]].As("ann").Submit("-j oe -o /dev/null", "true")
	var first string
	for _, name := range heads {
		h := n.Hosts[name]
		files := "cat " + h.StateDir() + "/accounting/*"
		h.Until(files+" | tail -n 1", ";E;"+last)
		if records := h.Run(files); first == "" {
			first = records
		} else if records != first {
			t.Errorf("%s has other accounting records than %s", name, heads[0])
		}
	}
	accounts := map[string]account{}
	for line := range strings.Lines(first) {
		fields := strings.SplitN(line, ";", 4)
		a := accounts[fields[2]]
		if a.letters += fields[1]; fields[1] == "E" {
			a.status = exitStatus.FindStringSubmatch(fields[3])[1]
		}
		accounts[fields[2]] = a
	}
	delete(accounts, last)
	return accounts
}

type verdict struct {
	findings []string
	counts   tally
}

func (v *verdict) find(format string, args ...any) {
	v.findings = append(v.findings, fmt.Sprintf(format, args...))
}

// life has one Q, one R or E for each S, and one last ending.
var life = regexp.MustCompile(`^Q(SR)*(SD*E|D)$`)

func judge(submissions []*submission, traces map[string]*trace, accounts map[string]account) verdict {
	v := verdict{counts: tally{}}
	numbers, byToken := map[string]string{}, map[string]*submission{}
	for _, s := range submissions {
		if byToken[s.token] = s; s.id == "" {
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
		if v.counts["runs: requeued"] += strings.Count(a.letters, "R"); !life.MatchString(a.letters) {
			v.find("job %s has the records %s", id, a.letters)
		}
	}
	for id, tr := range traces {
		if numbers[tr.token] == "" {
			numbers[tr.token] = numberOf(id)
			v.counts["qsub: gave up, and its job ran"]++
		}
		v.judgeRuns(byToken[tr.token], id, tr, accounts[id])
		if numbers[tr.token] != numberOf(id) {
			v.find("one qsub has made the jobs %s and %s", numbers[tr.token], id)
		}
	}
	return v
}

func numberOf(id string) string { return id[:strings.IndexAny(id, "[.")] }

// judgeAcknowledged wants a job to have done its work, or else to have ended in a way that its owner asked for or is told of.
func (v *verdict) judgeAcknowledged(s *submission, id string, tr *trace, a account) {
	const lost, maxLosses = "-4", 5
	v.counts["jobs: acknowledged"]++
	switch {
	case tr != nil && tr.token != s.token:
		v.find("job %s was acknowledged for %s, and ran for %s", id, s.token, tr.token)
	case a.status == "0" && tr != nil && tr.said["end"] > 0:
		v.counts["jobs: succeeded"]++
	case s.kind == "doomed" && strings.Contains(a.letters, "D"):
		v.counts["jobs: deleted by their owners"]++
	case a.status == lost && (s.once || strings.Count(a.letters, "S") >= maxLosses):
		v.counts["jobs: not rerunnable, and reported lost"]++
	default:
		v.find("job %s (%+v) is lost: it has the records %+v, and wrote %v", id, *s, a, tr)
	}
}

func (v *verdict) judgeRuns(s *submission, id string, tr *trace, a account) {
	begun := tr.said["begin"]
	v.counts["runs: begun"] += begun
	switch {
	case tr.said["shared"]+tr.said["misplaced"] > 0:
		v.find("job %s did not have its cores to itself: %s", id, tr.said)
	case begun > 1 && s.once:
		v.find("job %s was sent with -r n, and began %d times", id, begun)
	case begun > strings.Count(a.letters, "S"):
		v.find("job %s began %d times, and has the records %s", id, begun, a.letters)
	}
}

func TestJudgeFindsEachWrong(t *testing.T) {
	ran := func(token string, begun int, extra string) *trace {
		return &trace{token, tally{"begin": begun, "end": 1, extra: 1}}
	}
	for finding, c := range map[string]struct {
		traces   map[string]*trace
		accounts map[string]account
	}{
		"is lost":              {nil, map[string]account{"1.h": {"QSE", "0"}}},
		"has made the jobs":    {map[string]*trace{"1.h": ran("a", 1, ""), "2.h": ran("a", 1, "")}, map[string]account{"1.h": {"QSE", "0"}, "2.h": {"QSE", "0"}}},
		"-r n":                 {map[string]*trace{"1.h": ran("a", 2, "")}, map[string]account{"1.h": {"QSRSE", "0"}}},
		"cores to itself":      {map[string]*trace{"1.h": ran("a", 1, "shared")}, map[string]account{"1.h": {"QSE", "0"}}},
		"has the records QSEE": {map[string]*trace{"1.h": ran("a", 1, "")}, map[string]account{"1.h": {"QSEE", "0"}}},
	} {
		v := judge([]*submission{{token: "a", members: 1, once: true, id: "1.h"}}, c.traces, c.accounts)
		if len(v.findings) != 1 || !strings.Contains(v.findings[0], finding) {
			t.Errorf("want %q, and have %q", finding, v.findings)
		}
	}
}
