//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

// cleanTmp runs systemd-tmpfiles with the rules of Enterprise Linux, but with an age of zero in place of 10 and 30
// days. A file's time of change counts towards its age, and cannot be set back.
const cleanTmp = `printf 'q /tmp 1777 root root 0\nq /var/tmp 1777 root root 0\n' >/etc/tmpfiles.d/tmp.conf
	touch /tmp/unrelated /var/tmp/unrelated && systemd-tmpfiles --clean &&
	test ! -e /tmp/unrelated && test ! -e /var/tmp/unrelated`

func TestTmpfilesLeavesJobsAlone(t *testing.T) {
	t.Parallel()
	host := harness.Boot(t, "head")["head"]
	ann := userShell(host, "ann")
	startOnOneHost(t, host, "state_dir = '/var/tmp/state'\n")
	host.Run("qmgr -c 'set node head np = 4'")
	begin := func(name string) string {
		job := ann.Submit("-j oe -o "+name, `mkdir $TMPDIR/a; echo $TMPDIR >$TMPDIR/a/file; echo begun >`+name+`.begun
			until [ -e go ]; do sleep 0.05; done; cat $TMPDIR/a/file && test -s $PBS_NODEFILE`)
		ann.Until("cat "+name+".begun", "begun")
		return job
	}
	inTmp := begin("first")
	host.Until("cat /run/tmpfiles.d/*purser*", "/tmp/pbs")
	host.Run(cleanTmp + " && ls /tmp/pbs.*/a/file")

	// The name has characters that mean something to tmpfiles. The directory is empty, and is reached through a link.
	host.Run(`mkdir -p -m 1777 '/var/tmp/site/50% [of "it"]' && ln -s /var/tmp/site/50* /scratch &&
		printf '[agent]\ntmp_dir = "/scratch"\n' >>/etc/purser/purser.toml`)
	host.Until("cat /run/tmpfiles.d/*purser*", "/var/tmp/site/50")
	host.Run(cleanTmp)
	elsewhere := begin("second")

	// The file cannot be read, so its stageout fails, and the TMPDIR is kept.
	failed := ann.Submit(`-j oe -o /dev/null -W 'stageout=$TMPDIR/result@head:/share/ann/result'`,
		"echo precious >$TMPDIR/result; chmod 0 $TMPDIR/result")
	ann.Finish(failed, "0")
	ann.Expect("qstat -f -1 "+failed, 0, "left on the node in /scratch/pbs")

	host.Run(cleanTmp)
	ann.Run("touch go")
	ann.Finish(inTmp, "0")
	ann.Finish(elsewhere, "0")
	ann.Expect("cat first second", 0, `\A/tmp/pbs\..*\n/scratch/pbs\..*\n\z`)
	host.Expect("cat /scratch/pbs.*/result", 0, `\Aprecious\n\z`)
}

// The packaged rules need no agent. They cover a TMPDIR that was kept before a reboot, and a sandbox.
func TestTmpfilesLeavesASandboxAlone(t *testing.T) {
	t.Parallel()
	host := harness.Boot(t, "head")["head"]
	ann := userShell(host, "ann")
	startOnOneHost(t, host, "")
	ann.Finish(ann.Submit(`-j oe -o /dev/null -W 'stageout=$TMPDIR/result@head:/share/ann/result'`,
		"echo precious >$TMPDIR/result; chmod 0 $TMPDIR/result"), "0")
	host.Run("systemctl stop purser-agent && rm -f /run/tmpfiles.d/*purser*")
	ann.Run(`setsid purser sandbox -- sh -c 'echo ready; until [ -e go ]; do sleep 0.05; done
		echo echo hello | qsub -z -o out -W block=true; cat out' </dev/null >sandbox.log 2>&1 &`)
	ann.Until("cat sandbox.log", "^ready")

	host.Run(cleanTmp)
	ann.Run("touch go")
	ann.Until("cat sandbox.log", "^hello")
	host.Expect("cat /tmp/pbs.*/result", 0, `\Aprecious\n\z`)
}
