//go:build bench

package bench

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"purser/tests/harness"
)

// dashboardPages has the address of each page, and a CSS selector that matches once the page has its content.
// WAITING stands for the id of a waiting job.
var dashboardPages = []struct{ name, address, selector string }{
	{"overview", "", ".map:not([hidden])"},
	{"jobs", "jobs", "tbody tr"},
	{"search", "jobs?text=user77", "tbody tr"},
	{"reasons", "jobs?state=queued", "td.rest:not(:empty)[title*=' ']:not([title*=ended])"},
	{"job", "job/WAITING", ".lead"},
	{"nodes", "nodes", ".map:not([hidden])"},
	{"node", "node/n00001", "tbody tr"},
	{"timeline", "timeline", "a.lane"},
	{"trends", "trends", ".trace"},
	{"health", "health", "[data-key=Audit]"},
}

// measureDashboard times each page, from the change of address until the browser has painted its content.
func measureDashboard(b *testing.B) {
	s := newSite(b, scaled(10_000))
	s.fill()
	browser := harness.NewBrowser(b)
	browser.Open(s.Run("purser web"))
	browser.See("Running jobs")
	waiting := browser.Evaluate(`import('/dashboard/api.js')
		.then(api => api.get('jobs/search', {state: 'queued', limit: 1}))
		.then(page => page.jobs[0].id)`)
	isIdle := func() bool { return s.head().percentOfCore(func() { time.Sleep(time.Second) }) < 25 }
	for _, page := range dashboardPages {
		address := strings.Replace(page.address, "WAITING", waiting, 1)
		show("the dashboard's page: "+page.name, median(5, func() float64 {
			browser.Evaluate(`location.hash = '#/none'`)
			// The head may still be searching for the suggestions that the last page asked for.
			await(b, "the head to be idle", 0, isIdle)
			return s.head().number(browser.Evaluate(`new Promise(done => {
				const began = performance.now();
				const isReady = () => document.querySelector("` + page.selector + `");
				const look = () => requestAnimationFrame(isReady() ? () => done(performance.now() - began) : look);
				location.hash = '#/` + address + `';
				look();
			})`))
		}), "ms")
		if *profiles != "" {
			browser.Screenshot(filepath.Join(*profiles, page.name+".png"))
		}
	}
	token := s.Run("purser web token")
	scrape := `curl -fsSk -o /dev/null -H "Authorization: Bearer ` + token + `" ` + s.Run("purser web url") + "/metrics"
	show("/metrics", median(5, func() float64 { return timed(func() { s.Run(scrape) }) }), "ms")
}
