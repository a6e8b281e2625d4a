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

// withHook starts a sandbox whose hooks are one file, site.lua.
func withHook(t testing.TB, text string) *harness.Sandbox {
	t.Helper()
	shell := harness.Outside(t)
	shell.Write("etc/purser.toml", harness.Quick)
	shell.Write("etc/hooks/site.lua", text)
	return shell.Sandbox("--etc etc --nodes 1")
}

// saveHook replaces site.lua, and returns when the head has taken or refused it.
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

// together runs some lines at once, and counts those that succeed.
func together(s harness.Shell, lines ...string) (succeeded int) {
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

// dawdle keeps a hook busy, so that calls which start together overlap.
const dawdle = "for _ = 1, 100000 do end\n"

func TestTwoAlterationsCannotShareOutARule(t *testing.T) {
	t.Parallel()
	c := withHook(t, `purser.on("admit", function(job)
		`+dawdle+`if job.ncpus * job.walltime > 4 * 3600 then purser.reject("too much") end
	end)`)
	for range 8 {
		job := c.Submit("-h -l ncpus=1,walltime=1:00:00", "true")
		if passed := together(c.Shell, "qalter -l ncpus=4 "+job, "qalter -l walltime=4:00:00 "+job); passed != 1 {
			t.Fatalf("%d of the two passed", passed)
		}
		if got := c.Attribute(job, "Resource_List.ncpus") + " " + c.Attribute(job, "Resource_List.walltime"); got != "4 01:00:00" && got != "1 04:00:00" {
			t.Fatalf("the job asks for %s", got)
		}
	}
}

const budget = `purser.on("admit", function(job)
	local spent = purser.store.add("spent", job.ncpus)
	` + dawdle + `if spent > 5 then purser.reject("too much") end
end)`

func TestSubmissionsAtOnceCannotOverspend(t *testing.T) {
	t.Parallel()
	c := withHook(t, budget)
	if passed := together(c.Shell, slices.Repeat([]string{"echo true | qsub -h"}, 12)...); passed != 5 {
		t.Errorf("%d passed, on a budget of 5", passed)
	}
	c.Expect("purser hook store; qstat | grep -c ' H '", 0, `\Aspent = 5\n5\n\z`)
}

func TestARetriedSubmissionIsChargedOnce(t *testing.T) {
	t.Parallel()
	c := withHook(t, budget)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", c.Root+"/head.sock")
	}}}
	submit := func() {
		// The job takes most of the budget, so that a second judgement would refuse it.
		request, _ := http.NewRequest(http.MethodPost, "http://purser/v1/jobs", strings.NewReader(
			`{"script": "dHJ1ZQ==", "work_dir": "/", "hold": true, "resources": [{"name": "ncpus", "value": "4"}]}`))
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
	c.Revive("head")
	submit()
	c.Expect("purser hook store; qstat | grep -c ' H '", 0, `\Aspent = 4\n1\n\z`)
}

// runaways are the bodies of functions that must not be left to finish, with what is said of each.
var runaways = []struct{ name, body, says string }{
	{"loop", `while true do pcall(error) end`, "the hook ran for more than 1s"},
	{"string", `return string.rep("x", 1e10)`, "the hook used more than 256mb of memory"},
	{"table", `local t = {}; t[67000000] = 1`, "the hook (used more than 256mb of memory|ran for more than 1s)"},
	{"pattern", `return ("a"):rep(60):find(("a*"):rep(30) .. "b")`, "the hook ran for more than 1s"},
	{"recursion", `local function deeper() return 1 + deeper() end; deeper()`, "stack overflow"},
}

// runaway is a hook that does it, on its third line, for jobs named bad.
func runaway(event, body string) string {
	return fmt.Sprintf("purser.on(%q, function(job)\nif job.name ~= 'bad' then return end\n%s\nend)", event, body)
}

// checkAlive has a job start and end.
func checkAlive(c *harness.Sandbox) {
	c.T.Helper()
	c.Finish(c.Submit("-j oe -o /dev/null", "true"), "0")
}

func TestARunawayHookHurtsNothing(t *testing.T) {
	t.Parallel()
	c := withHook(t, "")
	head := c.Daemon("head")
	for _, r := range runaways {
		said := `hooks/site.lua:3: ` + r.says
		saveHook(c, runaway("admit", r.body))
		refused := make(chan harness.Result)
		go func() { refused <- c.Try("echo true | qsub -N bad") }()
		checkAlive(c)
		if result := <-refused; result.Status != 1 || !regexp.MustCompile("^qsub: the site's policy has failed: "+said).MatchString(result.Stderr) {
			t.Errorf("%s: exit %d: %s", r.name, result.Status, result.Stderr)
		}
		for _, event := range []string{"priority", "node_filter", "before_run"} {
			saveHook(c, runaway(event, r.body))
			bad := c.Submit("-N bad -j oe -o /dev/null", "true")
			checkAlive(c)
			c.Finish(bad, "0")
			c.Until("purser hook list", said)
		}
	}
	saveHook(c, "\nif then")
	c.Expect("purser hook list", 1, `not in force: hooks/site.lua:2: syntax error`)
	saveHook(c, "\nwhile true do end")
	c.Expect("purser hook list", 1, `not in force: hooks/site.lua:2: the hook ran for more than 1s`)
	checkAlive(c)
	if !harness.Alive(head) {
		t.Error("the head has died")
	}
}

func TestHooksHaveNoPowerOnARootHead(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can give up its rights")
	}
	c := withHook(t, "")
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
	c.Until("purser hook store", `(?s)a = .?nobody.*b = .*Permission denied.*c = .*Unauthorized Request.*d = .*Permission denied`)

	user := c.As("daemon")
	user.Expect("purser hook list", 1, "may not list the hooks")
	user.Expect("purser hook store a 1", 1, "may not write")
	user.Expect("purser hook test --history 1d", 1, "may not replay")
	user.Expect("purser hook test --etc etc -- -l ncpus=1", 1, "may not test other hooks")
	user.Expect("purser hook test -- -l ncpus=1", 0, "^accepted in queue batch")
}

// Reading a field that does not exist is an error, and pairs gives those that do.
func TestTheAnnotationsMatchTheAPI(t *testing.T) {
	t.Parallel()
	types, err := os.ReadFile("../etc/types/purser.lua")
	harness.Check(t, err)
	var class, declared string
	for _, match := range regexp.MustCompile(`(?m)^---@class purser\.(\w+)|^---@field (\w+)|^function (\w+)[:.](\w+)`).FindAllStringSubmatch(string(types), -1) {
		if class = cmp.Or(match[1], class); match[1] == "" {
			declared += fmt.Sprintf("declare(%q, %q)\n", cmp.Or(match[3], class), match[2]+match[4])
		}
	}
	c := withHook(t, `local classes = {}
	local function declare(class, field) classes[class] = classes[class] or {}; classes[class][field] = true end
	`+declared+`for field in pairs(classes.Server) do declare("Queue", field) end
	purser.on("admit", function(job, ctx)
		for class, value in pairs({purser = purser, Job = job, Chunk = job.chunks[1], Context = ctx, User = ctx.user, Date = purser.date(),
			Node = purser.node("node01"), Server = purser.server(), Queue = purser.queue("batch")}) do
			for field in pairs(classes[class]) do local _ = value[field] end
			for field in pairs(value) do assert(classes[class][field], class .. "." .. field .. " has no annotation") end
		end
		purser.warn("compared")
	end)`)
	c.Expect("purser hook test -- -l walltime=60,mem=1gb -t 1-2 -A a -P p", 0, "warned: compared")
}

func TestTwoAlterationsCannotShareOutAUsersLimit(t *testing.T) {
	t.Parallel()
	c := withHook(t, `purser.on("admit", function(job, ctx)
		local cores = ctx.user.queued_cores - (ctx.old and ctx.old.ncpus or 0) + job.ncpus
		`+dawdle+`if cores > 10 then purser.reject("too much") end
	end)`)
	for range 4 {
		first, second := c.Submit("-h", "true"), c.Submit("-h", "true")
		if passed := together(c.Shell, "qalter -l ncpus=8 "+first, "qalter -l ncpus=8 "+second); passed != 1 {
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
	c := withHook(t, `purser.on("admit", function(job)
		if job.ncpus > 4 then purser.reject("too wide") elseif job.walltime <= 1800 then job.queue = "short" end
	end)`)
	c.Run("qmgr -c 'create queue short enabled=t,started=t,from_route_only=t'")
	user := c.As("daemon")
	job := user.Submit("-h -l walltime=60", "true")
	user.Run("qalter -l walltime=120 " + job)
	user.Expect("qalter -l walltime=9:00:00 "+job, 174, "chose queue short for the job as it was")
	c.Run("qmgr -c 'set server resv_enable = true'")
	user.Expect("pbs_rsub -R 209901010000 -D 2h -l ncpus=8", 1, "too wide")
	user.Expect("pbs_rsub -R 209901010000 -D 2h -l ncpus=4", 0, "CONFIRMED")
}

func TestPostponedJobsDoNotStarveTheRest(t *testing.T) {
	t.Parallel()
	c := withHook(t, `purser.on("before_run", function(job)
		if job.name ~= "never" then return end
		for _ = 1, 1000000 do end
		purser.postpone("not yet", 1)
	end)`)
	c.Run("for i in $(seq 40); do echo true | qsub -z -N never -l ncpus=8; done")
	checkAlive(c)
}
