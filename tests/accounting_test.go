package tests

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"purser/tests/harness"
)

// accountingFiles is the accounting directory of a sandbox's first head, as the shell writes it.
const accountingFiles = `"$PURSER_SANDBOX"/state/head/accounting`

func TestAccountingRecordsAreWrittenOnceDespiteCrashes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2", harness.NoLoginShell)
	const rounds, members = 4, 40
	for round := range rounds {
		array := c.Submit(fmt.Sprintf("-t 1-%d -j oe -o /dev/null", members), "true")
		// In even rounds the head dies before it has written any record of the round, and in odd ones just after.
		if round%2 == 1 {
			c.Until("cat "+accountingFiles+"/*", fmt.Sprintf(`;Q;%d\[1\]`, round))
		}
		c.Kill("head")
		c.Restart("head")
		c.Run("purser wait '" + array + "'")
	}
	c.Run("purser report")
	// This prints how many records of each type there are, by how often they occur.
	const tally = "cut -d';' -f2,3 " + accountingFiles + "/* | sort | uniq -c | " +
		"awk '{print $1, substr($2, 1, 1)}' | sort | uniq -c | awk '{print $1, $2, $3}'"
	c.Expect(tally, 0, fmt.Sprintf(`\A%[1]d 1 E\n%[1]d 1 Q\n%[1]d 1 S\n\z`, rounds*members))
	c.Expect("purser report --csv | cut -d, -f2", 0, fmt.Sprintf("^%d$", rounds*members))
}

// A backup that is taken while the files cannot be written still has the records queued. Restoring it imitates a head
// that died after it had written some of them, but before it could commit that.
func TestAccountingRepairsAHalfWrittenFile(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Run("touch " + accountingFiles)
	c.Finish(c.Submit("-t 1-3 -j oe -o /dev/null", "true"), "0")
	c.Expect("purser report --csv | cut -d, -f2", 0, "^3$")
	c.Run("purser backup backup; rm " + accountingFiles + "; purser report")
	whole := c.Run("cat " + accountingFiles + "/*")
	if strings.Count(whole, "\n") != 8 {
		t.Fatalf("not nine records:\n%s", whole)
	}
	c.Run("for file in " + accountingFiles + `/*; do last=$file; done; truncate -s -500 "$last"`)
	wipeAndRestore(c, "backup")
	if mended := c.Run("purser report >/dev/null; cat " + accountingFiles + "/*"); mended != whole {
		t.Errorf("got\n%s\nwant\n%s", mended, whole)
	}
}

func TestAnUnwritableAccountingDirectoryCostsNoMemoryAndLosesNoRecord(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2", harness.NoLoginShell)
	const members = 50
	// A file in the directory's place stops root from writing too.
	c.Run("touch " + accountingFiles)
	for round := range 2 {
		c.Run("purser wait '" + c.Submit(fmt.Sprintf("-t 1-%d -j oe -o /dev/null", members), "true") + "'")
		c.Until("purser doctor --only heads", "the accounting directory /.*/state/head/accounting cannot be written")
		c.Expect("purser report --csv | cut -d, -f2", 0, fmt.Sprintf("^%d$", (round+1)*members))
		awaitEmptyState(c)
		c.Kill("head")
		c.Restart("head")
	}
	c.Expect("purser doctor --only disk", 1, "the accounting directory /.*/state/head/accounting cannot be written")

	// The records are now in the history alone, which a backup has.
	c.Run("purser backup backup")
	wipeAndRestore(c, "backup")
	last := c.Submit("-h", "true")
	c.Until("cat "+accountingFiles+"/* | tail -n 1", ";Q;"+last)
	tally := "grep -hv ';" + last + ";' " + accountingFiles + "/* | " +
		"cut -d';' -f2,3 | sort | uniq -c | cut -c7-9 | uniq -c | xargs"
	c.Expect(tally, 0, fmt.Sprintf(`^%[1]d 1 E %[1]d 1 Q %[1]d 1 S$`, 2*members))
	c.Until("purser doctor --only heads,disk", `\Aok +heads\nok +disk\n\z`)
}

func TestAnAccountingDirectoryThatHangsCostsNoMemory(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	// Reading a named pipe blocks the head for ever, as a file server that is down would.
	c.Run("mkdir " + accountingFiles + "; cd " + accountingFiles + "; " +
		"mkfifo $(date +%Y%m%d) $(date -d tomorrow +%Y%m%d)")
	c.Submit(quiet, "true")
	c.Until("purser doctor --only heads", "accounting cannot be written.*does not answer")
	c.Finish(c.Submit(quiet, "true"), "0")
	awaitEmptyState(c)
	c.Kill("head")
	c.Run("rm " + accountingFiles + "/*")
	c.Restart("head")
	c.Until("cut -d';' -f2 "+accountingFiles+"/* | sort | xargs", "^E E Q Q S S$")
}

// awaitEmptyState waits until the replicated state holds no job and no accounting entry. It looks into a backup.
func awaitEmptyState(c *harness.Sandbox) {
	c.T.Helper()
	const kinds = `rm -f probe; purser backup probe >/dev/null; ` +
		`tar -xzOf probe state.jsonl | grep -oE '^\{"(header|entry|job|packed)"' | uniq`
	c.Until(kinds, `\A\{"header"\n\z`)
}

func TestAHeadCompletesItsAccountingFilesWhileItRuns(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--heads 3 --nodes 1", harness.NoLoginShell)
	broken := stateDirs(c.Leader())[0] + "/accounting"
	c.Run("touch " + broken)
	c.Finish(c.Submit(quiet+"-t 1-5", "true"), "0")
	c.Until("purser doctor --only heads", "accounting cannot be written")
	awaitEmptyState(c)
	c.Run("rm " + broken)
	c.Finish(c.Submit(quiet, "true"), "0")
	awaitSameAccounting(c, 6, stateDirs(threeHeads...)...)
}

func TestJSONAndXMLOutputEscapeAnyBytes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Run(`echo true | NUMBER=0012 ODD=$(printf '<&>"\\\033[2J\n\302\233\377\342\200\256\\') ` +
		`qsub -h -N 007 -A 1e5 -v NUMBER,ODD`)
	asJSON := c.Run("qstat -f -F json")
	asXML := c.Run("qstat -x")
	isControl := func(r rune) bool { return r != '\n' && (unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control)) }
	for _, text := range []string{asJSON, asXML, c.Run("qstat -f -F dsv")} {
		if strings.ContainsFunc(text, isControl) {
			t.Errorf("could drive a terminal: %q", text)
		}
	}
	var listing struct {
		Jobs map[string]struct {
			Name      string            `json:"Job_Name"`
			Account   string            `json:"Account_Name"`
			Priority  *int              `json:"Priority"`
			Variables map[string]string `json:"Variable_List"`
		}
	}
	harness.Check(t, json.Unmarshal([]byte(asJSON), &listing))
	job := listing.Jobs["0.head"]
	if job.Name != "007" || job.Account != "1e5" || job.Priority == nil ||
		job.Variables["NUMBER"] != "0012" ||
		job.Variables["ODD"] != "<&>\"\\\x1b[2J\n\u009b\ufffd\u202e\\" {
		t.Errorf("read %+v from %s", job, asJSON)
	}
	var data struct {
		Variables string `xml:"Job>Variable_List"`
	}
	harness.Check(t, xml.Unmarshal([]byte(asXML), &data))
	if !strings.Contains(data.Variables, `ODD=<&>"`) || strings.Count(asXML, "\n") != 1 {
		t.Errorf("read %q from %s", data.Variables, asXML)
	}
}
