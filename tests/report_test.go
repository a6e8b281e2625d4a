package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"purser/core/api"
	"purser/tests/harness"
)

// oldRecords returns an E record for each job number from first to last. Each run is one core-hour in March 2020.
func oldRecords(user string, first, last int) string {
	var text strings.Builder
	for job := first; job <= last; job++ {
		start := 1583200000 + job
		fmt.Fprintf(&text, "03/03/2020 10:00:00;E;%d.old;user=%s group=lab account=physics project=%[2]s-project "+
			"queue=main start=%d exec_host=%[2]s-node/0 end=%[4]d Exit_status=0\n", job, user, start, start+3600)
	}
	return text.String()
}

// namesJobsAndPrices prints those columns of a report's rows, on one line.
func namesJobsAndPrices(options string) string {
	return "echo $(purser report --since 2020-01 --csv " + options + " | tail -n +2 | cut -d, -f1,2,12)"
}

func TestImportedRunsAreAsPrivateAsOthersAndChargeNoBudget(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as two users needs root")
	}
	c := harness.Start(t, "--nodes 2", harness.NoLoginShell)
	ann := c.As("daemon")
	ben := c.As("bin")
	c.Write("old", oldRecords("daemon", 1, 3)+oldRecords("bin", 4, 5))
	c.Run("chmod 644 old; purser budget grant physics 100")
	ann.Expect("purser import --accounting old --apply", 1, "may not import")
	c.Run("purser import --accounting old --apply")

	c.Expect(namesJobsAndPrices(""), 0, "^bin,2,2 daemon,3,3$")
	for by, want := range map[string]string{
		"user": "bin", "account": "physics", "project": "bin-project", "node": "bin-node", "month": "2020-03",
		"day": "2020-03-03",
	} {
		ben.Expect(namesJobsAndPrices("--by "+by), 0, "^"+want+",2,2$")
	}
	ben.Expect("purser report --by node --since 2020-01 | tail -n 1", 0, `^\(all\) +2 .* 2\.00$`)
	ben.Expect("purser report --by month --user daemon", 1, "may not see other users' jobs")
	spent := `purser budget physics --json | sed -n 's/.*"spent": *\([^,]*\).*/\1/p'`
	c.Expect(spent, 0, "^0$")

	// The report, the accounting record and the budget agree on the price of a new run.
	job := ann.Submit(quietSh+"-A physics -P new -l nodes=node01:ppn=2+node02,walltime=1:00", "sleep 0.1")
	c.Finish(job, "0")
	price := regexp.QuoteMeta(c.Run(spent))
	ann.Expect(namesJobsAndPrices("--by project"), 0, "^daemon-project,3,3 new,1,"+price+"$")
	ann.Expect(namesJobsAndPrices("--by node"), 0, `^daemon-node,3,3 node01,1,0\.\d+ node02,1,0\.\d+$`)
	c.Expect("grep -h ';E;' "+accountingFiles+"/*", 0, " price="+price+"$")
}

func TestImportedRunsSurviveARestoreAndAFailover(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Write("first", oldRecords("ann", 1, 1200))
	c.Write("second", oldRecords("ann", 1101, 1300))
	c.Run("purser import --accounting first --apply; purser backup backup")
	c.Kill("head")
	c.Run("purser restore backup")
	c.Restart("head")
	c.Expect(namesJobsAndPrices(""), 0, "^ann,1200,1200$")

	// The new heads fetch the first import from the old one, and get the second through the log.
	b := addHead(c, "b", 2, c.Shell, "127.0.0.1")
	d := addHead(c, "d", 3, c.Shell, "127.0.0.1")
	awaitRoles(c.Shell, "follower follower leader")
	b.Run("purser import --accounting second --apply")
	survivor := b
	switch c.Leader() {
	case "b":
		b.stop(syscall.SIGKILL)
		survivor = d
	case "d":
		d.stop(syscall.SIGKILL)
	default:
		c.Kill("head")
	}
	survivor.Until(namesJobsAndPrices(""), "^ann,1300,1300$")
}

func TestTheFirstReleasesRunsHaveNodesAndTheDefaultPrice(t *testing.T) {
	t.Parallel()
	c := openFixture(t, "f22667c.tar.gz")
	// The fixture's job 1 is the only one of its account. It had 8 cores for 3,006 ms.
	c.Expect(namesJobsAndPrices("--by account --until 2099-12"), 0, ` physics,1,0\.00668\b`)
	c.Expect(namesJobsAndPrices("--by node --until 2099-12"), 0, `\Anode01,\d+,0\.0\d+`)
}

func TestRecordsHaveThePriceThatTheBudgetWasCharged(t *testing.T) {
	t.Parallel()
	for _, dialect := range []string{"torque", "openpbs"} {
		t.Run(dialect, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, "--nodes 1 --dialect "+dialect, harness.NoLoginShell)
			const submit = "qsub -o /dev/null -j oe -S /bin/sh -A physics -l ncpus=2,walltime=10:00 "
			records := "purser report >/dev/null; cat " + accountingFiles + "/*"
			c.Run("echo true | " + submit + "-W block=true")
			c.Expect(records+" | grep ';E;' | grep -vc price=", 0, "^1$")

			c.Run("purser budget grant physics 100")
			job := c.Run(`echo "echo >>$PWD/starts; sleep 600" | ` + submit)
			c.Until("cat starts | wc -l", "^1$")
			c.Run("qrerun " + job)
			c.Until("cat starts | wc -l", "^2$")
			c.Run("qdel " + job + "; echo 'sleep 0.1' | " + submit + "-W block=true -J 1-2")
			c.Until("qselect -s RQE | wc -l", "^0$")

			var statement api.Statement
			harness.Check(t, json.Unmarshal([]byte(c.Run("purser budget statement --jobs --json physics")), &statement))
			var charged, recorded []string
			// The first entry is the grant.
			for _, entry := range statement.Entries[1:] {
				charged = append(charged, strconv.FormatFloat(entry.Amount, 'f', -1, 64))
			}
			pricedRecord := regexp.MustCompile(`(?m);[ER];.* account=physics .* price=(\S+)$`)
			for _, found := range pricedRecord.FindAllStringSubmatch(c.Run(records), -1) {
				recorded = append(recorded, found[1])
			}
			if len(recorded) != 4 || !slices.Equal(recorded, charged) {
				t.Errorf("the four runs were charged %v, and their records have %v", charged, recorded)
			}
		})
	}
}

func TestTheRecordOfAnIdleReservationHasItsPrice(t *testing.T) {
	t.Parallel()
	c, ann, _ := startWithReservations(t, "--nodes 1 --cores 4", "[scheduler]\nprice.ncpus = 3600\n")
	queue := makeReservation(ann, reserveNow+"-l ncpus=4")
	c.Until("cat "+accountingFiles+"/*", ";B;")
	ann.Run("pbs_rdel " + queue)
	price := ann.Run("purser report --by node --csv | awk -F, '$1 == \"node01\" && $12 > 0 {print $12}'")
	c.Expect("grep -h ';F;' "+accountingFiles+"/*", 0, " unused_price="+regexp.QuoteMeta(price)+"$")
}
