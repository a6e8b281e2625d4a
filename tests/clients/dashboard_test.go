//go:build clients

package clients

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"purser/tests/harness"
)

const (
	// untilGo is a script that ends once the file JOBID.go exists.
	untilGo = `until [ -e "$PBS_JOBID.go" ]; do sleep 0.05; done`
	// markup sets window.taken if a page treats it as HTML.
	markup = `<img/src=x/onerror=window.taken=1><b>x</b>`
)

// signedIn returns a browser that is signed in to the dashboard, and the dashboard's address. The test fails at its end
// if a page had an error, or broke its own security policy.
func signedIn(t *testing.T, c *harness.Sandbox) (b *harness.Browser, site string) {
	t.Helper()
	b = harness.NewBrowser(t)
	b.Open(c.Run("purser web"))
	b.See("Running jobs")
	t.Cleanup(func() {
		for _, message := range b.Errors() {
			if !strings.Contains(message, "/v1/") {
				t.Errorf("the console has: %s", message)
			}
		}
	})
	return b, c.Run("purser web url")
}

func TestAUserWatchesExplainsAndDeletesJobs(t *testing.T) {
	c := harness.Start(t, "--nodes 2 --cores 4", harness.NoLoginShell)
	b, site := signedIn(t, c)
	c.Run("qmgr -c 'set server scheduling = false'")
	b.See("Scheduling is off")
	first := c.Submit("-N first -l nodes=2:ppn=4,walltime=1:00:00", untilGo)
	second := c.Submit("-N second -l nodes=1:ppn=4,walltime=2:00:00", "true")

	b.Click("Jobs")
	b.See(`first\s+\w+\s+batch\s+queued`)
	c.Run("qmgr -c 'set server scheduling = true'")
	b.See(`first\s+\w+\s+batch\s+running`)
	b.Click("Timeline")
	b.See(`(?is)backfill reservations\s+1\s+second.*running\s+0\s+first`)

	b.Open(site + "/#/job/" + second)
	b.See(`(?is)Why it waits.*estimated start.*\(in (59m|1h).*in the way\s+job 0`)
	b.Click("Hold")
	c.Await(second, "H")
	b.Click("Release")
	c.Await(second, "Q")
	b.Click("Delete")
	b.Click("Cancel")
	b.Click("Delete")
	b.See("Delete job 1\\?")
	c.Await(second, "Q")
	b.Click("Delete")
	b.See(`(?s)second\s+1\.head\s+finished.*It never ran`)
	c.Await(second, "C")

	b.Open(site + "/#/job/" + first)
	b.See(`(?s)first\s+0\.head\s+running.*Walltime.*of 1h.*Started on node01, node02`)
	c.Run("touch " + first + ".go")
	b.See(`(?s)first\s+0\.head\s+finished.*exited with status 0`)

	c.Run("pbsnodes -o node01")
	b.Open(site + "/#/job/" + c.Submit("-l nodes=2:ppn=4", "true"))
	b.See(`(?is)to start now\s+request -l nodes=1`)

	b.Open(site + "/#/node/node02")
	b.Click("Drain")
	b.Press("new disk" + harness.Enter)
	c.Until("pbsnodes -l -n", "node02 +offline +new disk")
	b.Click("Return to service")
	c.Until("pbsnodes node02", "state = free")

	b.Click("Trends")
	b.See(`(?s)Cores \d+%.*Mean .*Fair share.*100% of 100%`)
	b.Click("Health")
	b.See(`(?s)No inconsistency found.*There are no hooks.*1 of 1 up`)
	foreign := b.Evaluate(`performance.getEntriesByType('resource')
		.map(r => r.name).filter(name => !name.startsWith(location.origin))`)
	if foreign != "" {
		t.Errorf("the page loaded %s", foreign)
	}

	c.Kill("head")
	b.See("The head does not answer")
	c.Restart("head")
	b.Until(`document.querySelector('[role=alert]').hidden`, "true")
}

func TestTheDashboardWorksByKeyboardInBothThemes(t *testing.T) {
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Run("for i in $(seq 100 159); do echo create node rack$i np=8; done | qmgr")
	c.Submit("-h -N hay", "true")
	needle := c.Submit("-h -N needle", "true")
	c.Submit("-h -N straw", "true")
	b, site := signedIn(t, c)
	const focus = "document.activeElement.innerText"
	tabTo := func(expression, wanted string) {
		t.Helper()
		reached := harness.Poll(func() bool {
			b.Press(harness.Tab)
			return b.Evaluate(expression) == wanted
		})
		if !reached {
			t.Fatalf("Tab does not reach %s", wanted)
		}
	}

	b.Press("/")
	b.See("3 unfinished jobs")
	b.Press("NEED")
	b.See("1 unfinished job")
	b.Press(harness.Enter)
	b.Until(focus, "^1$")
	c.Submit("-h -N needless", "true")
	b.See("2 unfinished jobs")
	b.Until(focus, "^1$")
	b.Press(harness.Enter)
	b.See("Why it waits")
	tabTo(focus, "Delete")
	b.Press(harness.Enter)
	b.Until(focus, "Cancel")
	b.Press(harness.Tab + harness.Enter)
	c.Await(needle, "C")

	b.Press("3")
	b.See("From node01 to rack159")
	tabTo("document.activeElement.tagName", "CANVAS")
	b.Press(harness.Right + harness.Right)
	b.See("rack101: down, 0 of 8 cores")
	b.Press(harness.Enter)
	b.See(`rack101\s+down`)

	const background = "getComputedStyle(document.body).backgroundColor"
	b.Until(background, `rgb\(2\d\d,`)
	tabTo(focus, "Theme")
	b.Press(harness.Enter)
	b.Open("about:blank")
	b.Open(site)
	b.Until(background, `rgb\(\d\d,`)
}

func TestTheDashboardEscapesUsersText(t *testing.T) {
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Write("hook.lua", `purser.on("admit", function(job) job.account = job.name; purser.warn(job.name) end) `+
		`purser.on("job_end", function(job) error(job.name) end)`)
	c.Until(`cp -n hook.lua "$PURSER_SANDBOX/etc/hooks/"; purser hook list`, "admit")
	options := "-o /dev/null -e /dev/null -l walltime=1:00:00 -N '" + markup + "'"
	c.Finish(c.Submit(options, "true"), "0")
	c.Await(c.Submit(options, untilGo), "R")
	c.Run("pbsnodes -o -N '" + markup + "' node01")
	b, site := signedIn(t, c)
	for _, page := range []string{
		"jobs", "jobs?state=finished&text=" + url.QueryEscape(markup), "job/0", "job/1", "timeline",
		"nodes", "node/node01", "health", "node/" + url.PathEscape(markup),
	} {
		b.Open("about:blank")
		b.Open(site + "/#/" + page)
		b.See(regexp.QuoteMeta(markup))
		b.Until(`[window.taken, document.querySelectorAll('main img').length]`, "^,0$")
	}
	b.Until(`(() => { try { document.body.innerHTML = 'x' } catch (error) { return error.name } })()`, "TypeError")
	b.Errors() // This discards the error that the line above has caused.
}

func TestOnlyASignedInPageCanAct(t *testing.T) {
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	job := c.Submit("-h -N private", "true")
	link := c.Run("purser web")
	b := harness.NewBrowser(t)
	site := c.Run("purser web url")
	b.Open(site + "/#/jobs")
	b.See("Sign in to Purser")
	b.Open(link)
	b.See("Running jobs")
	b.Until("location.hash", "^#/$")

	// This other site is on the same host, so a browser would send it any cookies of the dashboard's.
	var overheard atomic.Value
	overheard.Store("")
	neighbour := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		overheard.CompareAndSwap("", r.Header.Get("Cookie")+r.Header.Get("Authorization"))
		_, _ = fmt.Fprintf(w, `<!doctype html><iframe name=sink></iframe>
			<form method=post enctype=text/plain target=sink action="%s/v1/jobs/delete">`+
			`<input name='{"jobs":["0"],"message":"' value='"}'></form>`, site)
	}))
	defer neighbour.Close()
	b.Open(neighbour.URL)
	attempt := func(path, options string) string {
		fetch := `fetch('` + site + path + `', {credentials: 'include', ` + options + `})`
		return b.Evaluate(fetch + `.then(r => r.text(), () => '')`)
	}
	const deletion = `method: 'POST', body: '{"jobs":["0"]}'`
	read := attempt("/v1/jobs", "")
	read += attempt("/v1/jobs/delete", deletion+", mode: 'no-cors'")
	read += attempt("/v1/jobs/delete", deletion+", headers: {Authorization: 'Bearer ' + localStorage.session}")
	if read != "" {
		t.Errorf("another site read %s", read)
	}
	b.Evaluate(`new Promise(done => { document.querySelector('iframe').onload = done; document.forms[0].submit() })`)
	b.Evaluate(`new Promise(done => Object.assign(document.querySelector('iframe'), ` +
		`{onload: done, src: '` + site + `/#/job/0'}))`)
	if complaints := strings.Join(b.Errors(), "\n"); !strings.Contains(complaints, "frame-ancestors") {
		t.Errorf("another site could frame the dashboard: %s", complaints)
	}
	if state := c.Attribute(job, "job_state"); state != "H" || overheard.Load() != "" {
		t.Errorf("the job is in state %s, and another site was sent %q", state, overheard.Load())
	}

	b.Open(site + "/#/jobs")
	b.See("private")
	c.Expect("purser web tokens", 0, " session ")
	b.Click("Sign out")
	b.See("Sign in to Purser")
	c.Expect("purser web tokens --json", 0, `\A\[\]$`)
	b.Open(link)
	b.See("sign-in link is unknown, used")
}
