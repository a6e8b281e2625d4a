//go:build bench

package bench

import (
	"path/filepath"
	"testing"
	"time"

	"purser/tests/harness"
)

// measureDashboard times each page from a change of address until the browser has painted what it is for.
func measureDashboard(b *testing.B) {
	s := newSite(b, scaled(10_000))
	s.fill()
	browser := harness.NewBrowser(b)
	browser.Open(s.Run("purser web"))
	browser.See("Running jobs")
	waiting := browser.Evaluate(`import('/dashboard/api.js').then(api => api.get('jobs/search', {state: 'queued', limit: 1})).then(page => page.jobs[0].id)`)
	for _, page := range []struct{ name, address, sign string }{
		{"overview", "", ".map:not([hidden])"}, {"jobs", "jobs", "tbody tr"}, {"search", "jobs?text=user77", "tbody tr"}, {"reasons", "jobs?state=queued", "td.rest:not(:empty)[title*=' ']:not([title*=ended])"},
		{"job", "job/" + waiting, ".lead"}, {"nodes", "nodes", ".map:not([hidden])"}, {"node", "node/n00001", "tbody tr"}, {"timeline", "timeline", "a.lane"}, {"trends", "trends", ".trace"}, {"health", "health", "[data-key=Audit]"},
	} {
		show("the dashboard's page: "+page.name, median(5, func() float64 {
			browser.Evaluate(`location.hash = '#/none'`)
			// The last showing's search for suggestions may still be going on.
			await(b, "the head to rest", 0, func() bool { return s.head().percentOfCore(func() { time.Sleep(time.Second) }) < 25 })
			return s.head().number(browser.Evaluate(`new Promise(done => {
				const began = performance.now(), look = () => requestAnimationFrame(document.querySelector("` + page.sign + `") ? () => done(performance.now() - began) : look);
				location.hash = '#/` + page.address + `';
				look();
			})`))
		}), "ms")
		if *profiles != "" {
			browser.Screenshot(filepath.Join(*profiles, page.name+".png"))
		}
	}
	scrape := `curl -fsSk -o /dev/null -H "Authorization: Bearer ` + s.Run("purser web token") + `" ` + s.Run("purser web url") + "/metrics"
	show("/metrics", median(5, func() float64 { return timed(func() { s.Run(scrape) }) }), "ms")
}
