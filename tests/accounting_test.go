package tests

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/harness"
)

const accountingFiles = `"$PURSER_SANDBOX"/state/head/accounting`

func TestAccountingNeitherLosesNorDoublesThroughCrashes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2", harness.Quick)
	const rounds, members = 4, 40
	for round := range rounds {
		array := c.Submit(fmt.Sprintf("-t 1-%d -j oe -o /dev/null", members), "true")
		// Some heads die before they have written anything of the round, and some just after.
		if round%2 == 1 {
			c.Until("cat "+accountingFiles+"/*", fmt.Sprintf(`;Q;%d\[1\]`, round))
		}
		c.Kill("head")
		c.Revive("head")
		c.Run("purser wait '" + array + "'")
	}
	c.Run("purser report")
	c.Expect("cut -d';' -f2,3 "+accountingFiles+"/* | sort | uniq -c | awk '{print $1, substr($2, 1, 1)}' | sort | uniq -c | awk '{print $1, $2, $3}'", 0,
		fmt.Sprintf(`\A%[1]d 1 E\n%[1]d 1 Q\n%[1]d 1 S\n\z`, rounds*members))
	c.Expect("purser report --csv | cut -d, -f2", 0, fmt.Sprintf("^%d$", rounds*members))
}

// A backup that is taken while the files cannot be written has the state of a head that died before it could note its writing.
func TestAccountingMendsAHalfWrittenFile(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.Quick)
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
	c := harness.Start(t, "--nodes 2", harness.Quick)
	const members = 50
	// A file in its place stops root too.
	c.Run("touch " + accountingFiles)
	for round := range 2 {
		c.Run("purser wait '" + c.Submit(fmt.Sprintf("-t 1-%d -j oe -o /dev/null", members), "true") + "'")
		c.Until("purser doctor --only heads", "the accounting directory /.*/state/head/accounting cannot be written")
		c.Expect("purser report --csv | cut -d, -f2", 0, fmt.Sprintf("^%d$", (round+1)*members))
		awaitEmptyState(c)
		c.Kill("head")
		c.Revive("head")
	}
	c.Expect("purser doctor --only disk", 1, "the accounting directory /.*/state/head/accounting cannot be written")

	// The records are now in the history alone, which a backup has.
	c.Run("purser backup backup")
	wipeAndRestore(c, "backup")
	last := c.Submit("-h", "true")
	c.Until("cat "+accountingFiles+"/* | tail -n 1", ";Q;"+last)
	c.Expect("grep -hv ';"+last+";' "+accountingFiles+"/* | cut -d';' -f2,3 | sort | uniq -c | cut -c7-9 | uniq -c | xargs", 0,
		fmt.Sprintf(`^%[1]d 1 E %[1]d 1 Q %[1]d 1 S$`, 2*members))
	c.Until("purser doctor --only heads,disk", `\Aok +heads\nok +disk\n\z`)
}

func TestAnAccountingDirectoryThatHangsCostsNoMemory(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.Quick)
	// The head waits for ever when it reads a pipe back, as it would for a file server that is away.
	c.Run("mkdir " + accountingFiles + "; cd " + accountingFiles + "; mkfifo $(date +%Y%m%d) $(date -d tomorrow +%Y%m%d)")
	c.Submit(quiet, "true")
	c.Until("purser doctor --only heads", "accounting cannot be written.*does not answer")
	c.Finish(c.Submit(quiet, "true"), "0")
	awaitEmptyState(c)
	c.Kill("head")
	c.Run("rm " + accountingFiles + "/*")
	c.Revive("head")
	c.Until("cut -d';' -f2 "+accountingFiles+"/* | sort | xargs", "^E E Q Q S S$")
}

// awaitEmptyState waits until the state, as a backup has it, holds no job and no entry for accounting.
func awaitEmptyState(c *harness.Sandbox) {
	c.T.Helper()
	c.Until(`rm -f probe; purser backup probe >/dev/null; tar -xzOf probe state.jsonl | grep -oE '^\{"(header|entry|job|packed)"' | uniq`,
		`\A\{"header"\n\z`)
}

func TestAHeadCompletesItsAccountingFilesWhileItRuns(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--heads 3 --nodes 1", harness.Quick)
	broken := stateOf(c.Leader())[0] + "/accounting"
	c.Run("touch " + broken)
	c.Finish(c.Submit(quiet+"-t 1-5", "true"), "0")
	c.Until("purser doctor --only heads", "accounting cannot be written")
	awaitEmptyState(c)
	c.Run("rm " + broken)
	c.Finish(c.Submit(quiet, "true"), "0")
	sameAccounting(c, 6, stateOf(threeHeads...)...)
}

func TestJSONAndXMLAreValidAndInertForAnyBytes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.Quick)
	c.Run(`echo true | NUMBER=0012 ODD=$(printf '<&>"\\\033[2J\n\302\233\377\342\200\256\\') qsub -h -N 007 -A 1e5 -v NUMBER,ODD`)
	asJSON, asXML := c.Run("qstat -f -F json"), c.Run("qstat -x")
	for _, text := range []string{asJSON, asXML, c.Run("qstat -f -F dsv")} {
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && (unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control)) }) {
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
	if job := listing.Jobs["0.head"]; job.Name != "007" || job.Account != "1e5" || job.Priority == nil || job.Variables["NUMBER"] != "0012" ||
		job.Variables["ODD"] != "<&>\"\\\x1b[2J\n\u009b\ufffd\u202e\\" {
		t.Errorf("read %+v from %s", job, asJSON)
	}
	var data struct {
		Variables string `xml:"Job>Variable_List"`
	}
	if harness.Check(t, xml.Unmarshal([]byte(asXML), &data)); !strings.Contains(data.Variables, `ODD=<&>"`) || strings.Count(asXML, "\n") != 1 {
		t.Errorf("read %q from %s", data.Variables, asXML)
	}
}

func TestTheWholeHistoryIsListedInOrder(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1 --dialect openpbs", harness.Quick)
	// More than one page of the history, with live jobs among them.
	const jobs = 1100
	submitMany(t, c.Root+"/head.sock", 10, jobs, func(int) api.Submission { return api.Submission{Options: model.Options{WorkDir: "/"}, Hold: true} })
	c.Run(fmt.Sprintf("qdel $(seq 1 499) $(seq 501 %d)", jobs-2))
	c.Until(`cat "$PURSER_SANDBOX"/state/head/accounting/*`, ";D;1098")
	for _, command := range []string{"qselect -x", "qselect -x -u $(id -un)"} {
		c.Run(fmt.Sprintf("seq -f %%g.head 0 %d >want; %s | cmp - want", jobs-1, command))
	}
	c.Expect("qselect", 0, `\A0.head\n500.head\n1099.head\n\z`)
}

func TestTheHistoryKeepsOnlyTheSmallerVariablesOfAHugeEnvironment(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.Quick)
	job := c.Run(`fill() { head -c $1 /dev/zero | tr '\0' x; }
		echo true | HUGE=$(fill 120000) LARGE=$(fill 110000) FITS=$(fill 100000) SMALL=1 qsub -h -v HUGE,FITS,LARGE,SMALL`)
	variables := "qstat -f -1 " + job + " | grep -oE '(HUGE|LARGE|FITS|SMALL)=' | sort | xargs"
	c.Expect(variables, 0, "^FITS= HUGE= LARGE= SMALL=$")
	c.Run("qdel " + job)
	awaitEmptyState(c)
	// A restored head has nothing of a finished job but its history.
	c.Run("purser backup backup")
	wipeAndRestore(c, "backup")
	c.Expect(variables, 0, "^FITS= SMALL=$")
	c.Write("next/hooks/new.lua", `purser.on("admit", function(job) return purser.reject("small is " .. job.env.SMALL) end)`)
	c.Expect("purser hook test --etc next --history 1d", 0, "small is 1")
}
