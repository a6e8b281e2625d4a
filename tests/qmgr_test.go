package tests

import (
	"testing"

	"purser/tests/harness"
)

func TestQmgrPromptsAndEditsLinesOnATerminal(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	const up, backspace = "\x1b[A", "\x7f"
	terminal := c.Terminal("qmgr")
	terminal.See(`Qmgr: \z`)
	terminal.Type("frobnicate\r")
	terminal.See(`Illegal operation.*\n.*Qmgr: \z`)
	terminal.Type("active queue batch; set queue \\\r")
	terminal.See(`Qmgr< \z`)
	terminal.Type("priority = 12" + backspace + "\r")
	terminal.See(`priority = 1.*\n.*Qmgr: \z`)
	terminal.Type("set queue priority += 20; list queue priority\r")
	terminal.See(`Priority = 21\s+Qmgr: \z`)
	terminal.Type(up + "\r")
	terminal.See(`Priority = 41\s+Qmgr: \z`)
	terminal.Type("quit\r")
	terminal.Exits(0)

	terminal = c.Terminal("qmgr")
	terminal.See(`Qmgr: \z`)
	terminal.Type("\x04")
	terminal.Exits(0)
	terminal = c.Terminal("qmgr -a")
	terminal.See(`Qmgr: \z`)
	terminal.Type("delete queue nosuch\r")
	terminal.Exits(2)
}
