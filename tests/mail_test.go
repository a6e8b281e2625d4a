package tests

import (
	"testing"

	"purser/tests/harness"
)

func TestMail(t *testing.T) {
	t.Parallel()
	shell := harness.Outside(t)
	shell.Write("sendmail", `#!/bin/sh
		{ echo "argv: $*"; cat; } >>`+shell.Dir+"/mail\n")
	shell.Write("etc/purser.toml", harness.Quick+"[server]\nsendmail = '"+shell.Dir+"/sendmail'\n")
	c := shell.Sandbox("--etc etc --nodes 1")
	c.Run("qmgr -c 'set server mail_from = batch, mail_domain = example.org'")
	// Mail goes in order, so all that a job causes has come before that of a later one.
	subjects := func(options, script, want string) {
		t.Helper()
		c.Run(": >mail")
		c.Await(c.Submit("-j oe -o /dev/null "+options, script), "C")
		c.Submit("-j oe -o /dev/null -N last -m e", "true")
		c.Until("cat mail", `(?s)\(last\) has ended.*walltime`)
		c.Expect(`sed -n '/(last)/d; s/^Subject: .*) //p' mail | xargs`, 0, `\A`+want+`\n\z`)
	}
	subjects("", "exit 1", "")
	subjects("-m n -l walltime=1", "sleep 600", "")
	subjects("-l walltime=1", "sleep 600", "was aborted")
	c.Expect("cat mail", 0, `^argv: -i -f batch@example.org -- \w+@example.org\n(.*\n)*.*walltime \d+ exceeded limit 1\nExit_status=-11\n`)
	subjects("-m abe -t 1-3", "true", "has begun has ended")
	c.Expect("cat mail", 0, `Subject: PBS JOB \d+\[\]\.head \(STDIN\) has begun`)
	subjects("-m f", "true", "")
	subjects("-m f", "exit 1", "has ended")
	subjects("-m ej -t 1-2", "true", "has ended has ended has ended")
	subjects("-m be -M 'ann,ben@example.com'", "true", "has begun has ended")
	c.Expect("cat mail", 0, `^argv: -i -f batch@example.org -- ann@example.org ben@example.com\nFrom: batch@example.org\nTo: ann@example.org,\n ben@example.com\n`)

	c.Expect(`echo true | qsub -M "$(printf 'a@b\nBcc: c@d')"`, 168, "control character")
	subjects(`-m e -M 'ann,-oQ/tmp,|reboot,/etc/passwd'`, "true", "has ended")
	c.Expect("head -n 1 mail", 0, `-- ann@example.org$`)
	c.Run(": >mail")
	c.Submit("-j oe -o /dev/null -m e -N 'é,Bcc:x@y'", "true")
	c.Until("cat mail", `^Subject: =\?utf-8\?q\?PBS_JOB_[!-~]*\?=.*\nAuto-Submitted`)

	c.Expect("qmgr -c 'set server mail_from = \"a b\"'", 2, "not a plain mail address")
	c.Run("qmgr -c 'set server mail_domain = never'")
	c.Expect("qstat -f "+c.Submit("-h -m e", "true"), 0, "this server sends no mail")
}
