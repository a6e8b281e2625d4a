//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

// mailHooks sends ben a message from a hook on the head, and one from a hook on the node.
const mailHooks = `
local function send(subject)
  purser.run({"sendmail", "-i", "ben"}, {input = "Subject: " .. subject .. "\n\nText\n", timeout = 25})
end
purser.on("job_setup", function(job) send("from the node") end)
purser.on("job_end", function(job) send("from the head") end)
`

// Postfix's sendmail hands a message to postdrop, which is setgid. A hook on the head needs that, as it is not root.
func TestMailGoesThroughPostfix(t *testing.T) {
	t.Parallel()
	head := harness.BootSite(t, "head")["head"]
	head.Run("systemctl start postfix@-")
	startOnOneHost(t, head, "")
	harness.Shell{T: t, Dir: head.Dir}.Write("mail.lua", mailHooks)
	head.Run("install -m 644 mail.lua /etc/purser/hooks")
	ann := userShell(head, "ann")
	head.Until("journalctl -o cat -u purser-server", "hooks loaded .*handlers=2")

	ann.Finish(ann.Submit("-m e -j oe -o /dev/null", "true"), "0")
	ann.Until("cat /var/mail/ann", "^Exit_status=0")
	head.Until("cat /var/mail/ben", `userid 0\)(\n.+)*\nSubject: from the node`)
	head.Until("cat /var/mail/ben", `userid 65534\)(\n.+)*\nSubject: from the head`)

	// The rest of the unit's confinement is in force.
	const process = "/proc/$(systemctl show -p MainPID --value purser-server)"
	head.Expect("cat "+process+"/status", 0, `(?s)^CapBnd:\s+0+4ef$.*^Seccomp:\s+2$`)
	head.Expect("touch "+process+"/root/etc/new", 1, "Read-only file system")
}
