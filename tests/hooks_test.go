package tests

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"purser/core/api"
	"purser/tests/harness"
)

// startWithHook starts a sandbox whose hooks are one file, site.lua.
func startWithHook(t testing.TB, text string) *harness.Sandbox {
	t.Helper()
	shell := harness.NewShell(t)
	shell.Write("etc/purser.toml", harness.NoLoginShell)
	shell.Write("etc/hooks/site.lua", text)
	return shell.Sandbox("--etc etc --nodes 1")
}

// saveHook replaces site.lua, and waits until the head has loaded or refused it.
func saveHook(c *harness.Sandbox, text string) {
	c.T.Helper()
	const verdicts = `grep -c -e 'hooks loaded' -e 'last good hooks' "$PURSER_SANDBOX/head.log" || true`
	before := c.Run(verdicts)
	c.Write("site.lua", text)
	c.Run(`cp site.lua "$PURSER_SANDBOX/etc" && cd "$PURSER_SANDBOX/etc" && mv site.lua hooks`)
	if !harness.Poll(func() bool { return c.Run(verdicts) != before }) {
		c.T.Fatal("the head never read the hook")
	}
}

// runConcurrently runs some lines concurrently, and counts those that succeed. The others must be refused with "too
// much".
func runConcurrently(s harness.Shell, lines ...string) (succeeded int) {
	results := make([]harness.Result, len(lines))
	var group sync.WaitGroup
	for i, line := range lines {
		group.Go(func() { results[i] = s.Try(line) })
	}
	group.Wait()
	for _, result := range results {
		if result.Status == 0 {
			succeeded++
		} else if !strings.Contains(result.Stderr, "too much") {
			s.T.Errorf("refused for another reason: %s", result.Stderr)
		}
	}
	return succeeded
}

// busyLoop is Lua that keeps a hook busy, so that concurrent calls overlap.
const busyLoop = "for _ = 1, 100000 do end\n"

func TestConcurrentAlterationsCannotEvadeAHook(t *testing.T) {
	t.Parallel()
	c := startWithHook(t, `purser.on("admit", function(job)
		`+busyLoop+`if job.ncpus * job.walltime > 4 * 3600 then purser.reject("too much") end
	end)`)
	for range 8 {
		job := c.Submit("-h -l ncpus=1,walltime=1:00:00", "true")
		passed := runConcurrently(c.Shell, "qalter -l ncpus=4 "+job, "qalter -l walltime=4:00:00 "+job)
		if passed != 1 {
			t.Fatalf("%d of the two passed", passed)
		}
		got := c.Attribute(job, "Resource_List.ncpus") + " " + c.Attribute(job, "Resource_List.walltime")
		if got != "4 01:00:00" && got != "1 04:00:00" {
			t.Fatalf("the job asks for %s", got)
		}
	}
}

// budgetHook is a hook that admits five cores in all.
const budgetHook = `purser.on("admit", function(job)
	local spent = purser.store.add("spent", job.ncpus)
	` + busyLoop + `if spent > 5 then purser.reject("too much") end
end)`

func TestConcurrentSubmissionsCannotOverspend(t *testing.T) {
	t.Parallel()
	c := startWithHook(t, budgetHook)
	if passed := runConcurrently(c.Shell, slices.Repeat([]string{"echo true | qsub -h"}, 12)...); passed != 5 {
		t.Errorf("%d passed, on a budget of 5", passed)
	}
	c.Expect("purser hook store; qstat | grep -c ' H '", 0, `\Aspent = 5\n5\n\z`)
}

func TestARetriedSubmissionIsChargedOnce(t *testing.T) {
	t.Parallel()
	c := startWithHook(t, budgetHook)
	client := http.Client{
		Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "unix", c.Root+"/head.sock")
			},
		},
	}
	submit := func() {
		// The job takes most of the budget, so the hook would refuse it if it ran a second time.
		const job = `{"script": "dHJ1ZQ==", "work_dir": "/", "hold": true, ` +
			`"resources": [{"name": "ncpus", "value": "4"}]}`
		request, _ := http.NewRequest(http.MethodPost, "http://purser/v1/jobs", strings.NewReader(job))
		request.Header.Set(api.KeyHeader, "once")
		response, err := client.Do(request)
		if err != nil {
			t.Error(err)
			return
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), `"id":"0.head"`) {
			t.Errorf("%s: %s", response.Status, body)
		}
	}
	var group sync.WaitGroup
	for range 8 {
		group.Go(submit)
	}
	group.Wait()
	submit()
	c.Kill("head")
	c.Restart("head")
	submit()
	c.Expect("purser hook store; qstat | grep -c ' H '", 0, `\Aspent = 4\n1\n\z`)
}

// runaways are Lua statements that the head must stop, each with the error that it reports.
var runaways = []struct{ name, body, says string }{
	{"loop", `while true do pcall(error) end`, "the hook ran for more than 1s"},
	{"string", `return string.rep("x", 1e10)`, "the hook used more than 256mb of memory"},
	{"table", `local t = {}; t[67000000] = 1`, "the hook (used more than 256mb of memory|ran for more than 1s)"},
	{"pattern", `return ("a"):rep(60):find(("a*"):rep(30) .. "b")`, "the hook ran for more than 1s"},
	{"recursion", `local function deeper() return 1 + deeper() end; deeper()`, "stack overflow"},
}

// runaway returns a hook that runs body, on its third line, for jobs named bad.
func runaway(event, body string) string {
	return fmt.Sprintf("purser.on(%q, function(job)\nif job.name ~= 'bad' then return end\n%s\nend)", event, body)
}

// checkJobRuns checks that a job can still be submitted and run.
func checkJobRuns(c *harness.Sandbox) {
	c.T.Helper()
	c.Finish(c.Submit("-j oe -o /dev/null", "true"), "0")
}

func TestARunawayHookIsStoppedAndOtherJobsRun(t *testing.T) {
	t.Parallel()
	c := startWithHook(t, "")
	head := c.Daemon("head")
	for _, r := range runaways {
		said := `hooks/site.lua:3: ` + r.says
		saveHook(c, runaway("admit", r.body))
		refused := make(chan harness.Result)
		go func() { refused <- c.Try("echo true | qsub -N bad") }()
		checkJobRuns(c)
		result := <-refused
		refusal := regexp.MustCompile("^qsub: a hook failed while checking the job, so tell an administrator: " + said)
		if result.Status != 1 || !refusal.MatchString(result.Stderr) {
			t.Errorf("%s: exit %d: %s", r.name, result.Status, result.Stderr)
		}
		for _, event := range []string{"priority", "node_filter", "before_run"} {
			saveHook(c, runaway(event, r.body))
			bad := c.Submit("-N bad -j oe -o /dev/null", "true")
			checkJobRuns(c)
			c.Finish(bad, "0")
			c.Until("purser hook list", said)
		}
	}
	saveHook(c, "\nif then")
	c.Expect("purser hook list", 1, `not in force: hooks/site.lua:2: syntax error`)
	saveHook(c, "\nwhile true do end")
	c.Expect("purser hook list", 1, `not in force: hooks/site.lua:2: the hook ran for more than 1s`)
	checkJobRuns(c)
	if !harness.Alive(head) {
		t.Error("the head has died")
	}
}

func TestHooksRunUnprivilegedOnARootHead(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can give up its rights")
	}
	c := startWithHook(t, "")
	saveHook(c, fmt.Sprintf(`purser.on("periodic", function()
		local function try(name, line)
			local result = purser.run({"sh", "-c", "cd %[1]s; export PURSER_SOCKET=%[1]s/head.sock; " .. line})
			purser.store.set(name, result.stdout .. result.stderr)
		end
		try("a", "id -un")
		try("b", "ls state/head/head")
		try("c", "bin/qmgr -c 'create queue mine'")
		try("d", "touch etc/hooks/mine.lua")
	end)`, c.Root))
	c.Until("purser hook store",
		`(?s)a = .?nobody.*b = .*Permission denied.*c = .*Unauthorized Request.*d = .*Permission denied`)

	user := c.As("daemon")
	user.Expect("purser hook list", 1, "may not list the hooks")
	user.Expect("purser hook store a 1", 1, "may not write")
	user.Expect("purser hook test --history 1d", 1, "may not replay")
	user.Expect("purser hook test --etc etc -- -l ncpus=1", 1, "may not test other hooks")
	user.Expect("purser hook test -- -l ncpus=1", 0, "^accepted in queue batch")
}

// Every field in etc/types/purser.lua must exist, and every field that exists must be there. In a hook, reading a field
// that does not exist is an error, and pairs lists those that do.
func TestTheAnnotationsMatchTheAPI(t *testing.T) {
	t.Parallel()
	types, err := os.ReadFile("../etc/types/purser.lua")
	harness.Check(t, err)
	var class, declared string
	annotation := regexp.MustCompile(`(?m)^---@class purser\.(\w+)|^---@field (\w+)|^function (\w+)[:.](\w+)`)
	for _, match := range annotation.FindAllStringSubmatch(string(types), -1) {
		class = cmp.Or(match[1], class)
		if match[1] == "" {
			declared += fmt.Sprintf("declare(%q, %q)\n", cmp.Or(match[3], class), match[2]+match[4])
		}
	}
	c := startWithHook(t, `local classes = {}
	local function declare(class, field) classes[class] = classes[class] or {}; classes[class][field] = true end
	`+declared+`for field in pairs(classes.Server) do declare("Queue", field) end
	purser.on("admit", function(job, ctx)
		for class, value in pairs({
			purser = purser, Job = job, Chunk = job.chunks[1], Context = ctx, User = ctx.user, Date = purser.date(),
			Node = purser.node("node01"), Server = purser.server(), Queue = purser.queue("batch")
		}) do
			for field in pairs(classes[class]) do local _ = value[field] end
			for field in pairs(value) do
				assert(classes[class][field], class .. "." .. field .. " has no annotation")
			end
		end
		purser.warn("compared")
	end)`)
	c.Expect("purser hook test -- -l walltime=60,mem=1gb -t 1-2 -A a -P p", 0, "warned: compared")
}

func TestConcurrentAlterationsCannotEvadeAUsersLimit(t *testing.T) {
	t.Parallel()
	c := startWithHook(t, `purser.on("admit", function(job, ctx)
		local cores = ctx.user.queued_cores - (ctx.old and ctx.old.ncpus or 0) + job.ncpus
		`+busyLoop+`if cores > 10 then purser.reject("too much") end
	end)`)
	for range 4 {
		first := c.Submit("-h", "true")
		second := c.Submit("-h", "true")
		if passed := runConcurrently(c.Shell, "qalter -l ncpus=8 "+first, "qalter -l ncpus=8 "+second); passed != 1 {
			t.Fatalf("%d of the two passed", passed)
		}
		c.Run("qdel " + first + " " + second)
	}
}

func TestAUserKeepsNoPrivilegeThatAHookWouldNotGive(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("whoever starts a sandbox is a manager, and only root can be someone else")
	}
	c := startWithHook(t, `purser.on("admit", function(job)
		if job.ncpus > 4 then purser.reject("too wide") elseif job.walltime <= 1800 then job.queue = "short" end
	end)`)
	c.Run("qmgr -c 'create queue short enabled=t,started=t,from_route_only=t'")
	user := c.As("daemon")
	job := user.Submit("-h -l walltime=60", "true")
	user.Run("qalter -l walltime=120 " + job)
	user.Expect("qalter -l walltime=9:00:00 "+job, 174, "chose queue short for the job's old request")
	c.Run("qmgr -c 'set server resv_enable = true'")
	user.Expect("pbs_rsub -R 209901010000 -D 2h -l ncpus=8", 1, "too wide")
	user.Expect("pbs_rsub -R 209901010000 -D 2h -l ncpus=4", 0, "CONFIRMED")
}

func TestPostponedJobsDoNotStarveTheRest(t *testing.T) {
	t.Parallel()
	c := startWithHook(t, `purser.on("before_run", function(job)
		if job.name ~= "never" then return end
		for _ = 1, 1000000 do end
		purser.postpone("not yet", 1)
	end)`)
	c.Run("for i in $(seq 40); do echo true | qsub -z -N never -l ncpus=8; done")
	checkJobRuns(c)
}
