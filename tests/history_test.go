package tests

import (
	"fmt"
	"testing"

	"purser/core/api"
	"purser/tests/harness"
)

func TestTheWholeHistoryIsListedInOrder(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1 --dialect openpbs", harness.NoLoginShell)
	// These fill more than one page of the history, and three of them stay live.
	const jobs = 1100
	submitMany(t, c.Root+"/head.sock", 10, jobs, func(int) api.Submission {
		return api.Submission{Options: api.Options{WorkDir: "/"}, Hold: true}
	})
	c.Run(fmt.Sprintf("qdel $(seq 1 499) $(seq 501 %d)", jobs-2))
	c.Until(`cat "$PURSER_SANDBOX"/state/head/accounting/*`, ";D;1098")
	for _, command := range []string{"qselect -x", "qselect -x -u $(id -un)"} {
		c.Run(fmt.Sprintf("seq -f %%g.head 0 %d >want; %s | cmp - want", jobs-1, command))
	}
	c.Expect("qselect", 0, `\A0.head\n500.head\n1099.head\n\z`)
}

func TestTheHistoryKeepsOnlyTheSmallerVariablesOfAHugeEnvironment(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	job := c.Run(`fill() { head -c $1 /dev/zero | tr '\0' x; }
		echo true | HUGE=$(fill 120000) LARGE=$(fill 110000) FITS=$(fill 100000) SMALL=1 \
			qsub -h -v HUGE,FITS,LARGE,SMALL`)
	variables := "qstat -f -1 " + job + " | grep -oE '(HUGE|LARGE|FITS|SMALL)=' | sort | xargs"
	c.Expect(variables, 0, "^FITS= HUGE= LARGE= SMALL=$")
	c.Run("qdel " + job)
	awaitEmptyState(c)
	// A restored head has nothing of a finished job but its history.
	c.Run("purser backup backup")
	wipeAndRestore(c, "backup")
	c.Expect(variables, 0, "^FITS= SMALL=$")
	const hook = `purser.on("admit", function(job) return purser.reject("small is " .. job.env.SMALL) end)`
	c.Write("next/hooks/new.lua", hook)
	c.Expect("purser hook test --etc next --history 1d", 0, "small is 1")
}

func TestTheHistoryIsFilteredByUserAndTime(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Finish(c.Submit("-N early", "true"), "0")
	client := api.Client{Socket: c.Root + "/head.sock"}
	cluster, err := client.Cluster()
	harness.Check(t, err)
	c.Finish(c.Submit("-N late", "true"), "0")
	user := c.Run("id -un")
	c.Expect("purser report --csv --user "+user, 0, "^"+user+",2,")
	c.Expect("purser report --csv --user someone | wc -l", 0, "^1$")
	// The second round finds the jobs in the history, after they have left the state.
	for range 2 {
		query := api.JobQuery{Users: []string{user}, Finished: api.AllFinished, Since: cluster.Now + 1}
		lines, err := client.Jobs(query)
		harness.Check(t, err)
		if len(lines) != 2 || lines[0].Job.Name != "late" {
			t.Fatalf("the list is %+v", lines)
		}
		c.Until("purser audit", "found in 0 jobs,")
	}
}
