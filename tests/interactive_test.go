package tests

import (
	"testing"

	"purser/tests/harness"
)

func TestAnInteractiveShellHasATerminalAndSurvivesRestarts(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "", harness.NoLoginShell)
	term := c.Terminal("qsub -I -S /bin/sh -d . -l nodes=2")
	term.See(`waiting for job 0.head to start\r\nqsub: job 0.head ready`)
	term.Type("echo $PBS_ENVIRONMENT $(stty size) $(tty) $(pbsdsh printenv HOSTNAME | sort)\n")
	term.See(`PBS_INTERACTIVE 24 80 /dev/pts/\d+ node01 node02`)
	term.Resize(40, 132)
	term.Type(`until [ "$(stty size)" != "24 80" ]; do sleep 0.05; done; stty size` + "\n")
	term.See(`40 132`)
	c.Expect("pingd", 0, `node01 +0.head .* interactive\n(.*\n)*.*PBS jobs: 0\n.*interactive jobs: 2`)

	term.Type(`sh -c 'echo $$ >sleeper; exec sleep 600'` + "\n")
	sleeper := c.PID("sleeper")
	term.Type("\x03")
	harness.AwaitDeath(t, sleeper)

	for _, daemon := range []string{"head", "node01"} {
		c.Kill(daemon)
		c.Restart(daemon)
	}
	term.Type("echo still $((6 * 7)); exit 3\n")
	term.See(`still 42(.*\n)*qsub: job 0.head completed`)
	term.Exits(0)
	c.Finish("0", "3")
}

func TestInteractiveJobEndsWithItsClient(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1 --cores 1", harness.NoLoginShell)
	running := c.Terminal("qsub -I -S /bin/sh -d .")
	running.See("ready")
	running.Type(`setsid sh -c 'echo $$ >left; exec sleep 600'` + "\n")
	left := c.PID("left")

	interrupted := c.Terminal("qsub -I")
	interrupted.See("waiting for job 1.head")
	interrupted.Type("\x03")
	interrupted.See("job 1.head is deleted")
	interrupted.Exits(1)
	c.Await("1", "C")

	killed := c.Terminal("qsub -I")
	killed.See("waiting for job 2.head")
	harness.Check(t, killed.Command.Process.Kill())
	c.Until("qstat -f -1 2", "comment = .*qsub -I exited or lost its connection")

	harness.Check(t, running.Command.Process.Kill())
	c.Await("0", "C")
	if harness.Alive(left) {
		t.Fatal("a process outlived its job")
	}
}

func TestAnInteractiveCommandPassesOnItsStreamsAndStatus(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	term := c.Terminal(`qsub -I -S /bin/sh -x 'test -t 0 && echo on $HOSTNAME; exit 5'`)
	term.See("on node01")
	term.Exits(5)

	term = c.Terminal("qsub -I -S /bin/sh -l walltime=1")
	term.See("job killed: walltime")
	c.Finish("1", "-11")

	c.Expect(`head -c 3000000 /dev/zero | qsub -I -S /bin/sh -x -- cat 2>/dev/null | wc -c`, 0, `\A3000000\n\z`)
	// The reader takes nothing until the command has ended. It then waits longer than the supervisor would for the
	// client of a killed job, and must still get everything.
	const writer = `qsub -I -d . -S /bin/sh -x 'head -c 330000 /dev/zero; touch written' 2>/dev/null </dev/null`
	const slowReader = `(until [ -e written ]; do sleep 0.05; done; sleep 6; wc -c)`
	c.Expect(writer+" | "+slowReader, 0, `\A330000\n\z`)
	c.Expect("qsub -I", 1, "must be a terminal")
	c.Expect("qsub -I -t 1-2 -x true", 235, "an array cannot be interactive")
}
