package tests

import (
	"fmt"
	"testing"
)

// timedHandlers returns a hook with two timed handlers: a quick one, and a slow one that runs until the file "go"
// exists. Each logs its calls in a file, and the slow one also records whether two of its calls overlapped.
func timedHandlers(event, dir string) string {
	return fmt.Sprintf(`local function run(line) purser.run({"sh", "-c", "cd %[2]s; " .. line}, {timeout = 30}) end
purser.on(%[1]q, function()
  run("mkdir busy || touch overlapped; echo >>slow; until [ -e go ]; do sleep 0.02; done; rmdir busy")
end, {every = 1})
purser.on(%[1]q, function() run("echo >>quick") end, {every = 1})
`, event, dir)
}

func TestASlowTimedHandlerDoesNotDelayOthers(t *testing.T) {
	for _, event := range []string{"periodic", "node_health"} {
		t.Run(event, func(t *testing.T) {
			t.Parallel()
			c := startWithHook(t, "")
			saveHook(c, timedHandlers(event, c.Dir))
			c.Until("wc -l <quick", `^[3-9]`)
			c.Expect("wc -l <slow", 0, `^1$`)

			// The edit moves both handlers to other lines, while the slow one is still running.
			saveHook(c, "\n"+timedHandlers(event, c.Dir))
			c.Finish(c.Submit("-j oe -o /dev/null", "true"), "0")
			c.Run("touch go")
			c.Until("wc -l <slow", `^[2-9]`)
			c.Run("test ! -e overlapped")
		})
	}
}

// A Lua worker keeps its variables between calls, so a count that goes on shows that admit has the same worker.
func TestSlowHandlersDoNotTakeTheAdmitWorker(t *testing.T) {
	t.Parallel()
	c := startWithHook(t, "")
	saveHook(c, fmt.Sprintf(`local calls = 0
purser.on("admit", function(job) calls = calls + 1; job.name = "call" .. calls end)
purser.on("job_end", function()
  purser.run({"sh", "-c", "cd %s; touch ending; until [ -e go ]; do sleep 0.02; done"}, {timeout = 30})
end)`, c.Dir))
	c.Submit("-j oe -o /dev/null", "true")
	c.Until("ls", "ending")
	c.Expect("qstat "+c.Submit("-h", "true"), 0, "call2")
	c.Run("touch go")
}
