//go:build clients

package clients

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"purser/tests/harness"
	"purser/tests/manual"
)

// examples returns the blocks of shell on a page of the manual.
func examples(t *testing.T, page string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	harness.Check(t, err)
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// commands returns the commands in the console blocks of a guide.
func commands(t *testing.T, page string) (lines []string) {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	harness.Check(t, err)
	for _, section := range manual.Parse(page, text).Sections {
		for _, step := range section.Steps {
			lines = append(lines, step.Command)
		}
	}
	return lines
}

func TestTheExamplesOfTheAPIPageWork(t *testing.T) {
	c := harness.Start(t, "", harness.NoLoginShell)
	c.Write("examples", strings.Join(examples(t, "reference/api.md"), "echo\n"))
	c.Expect("bash -euo pipefail examples", 0, `(?s)"dialect":"torque".*"sees_all".*`+
		`^0\.head$.*release it with qrls JOB.*"refusals":\[null\].*^finished$.*^0\thello\tfinished$.*`+
		`"type":"queued".*"type":"released".*"type":"started".*"type":"ended".*is revoked`)
	c.Expect("cat hello.o0", 0, "^hello from batch$")
}

func TestPrometheusAcceptsTheMetricsAndTheAlerts(t *testing.T) {
	docs, err := filepath.Abs("../../docs/admin")
	harness.Check(t, err)
	c := harness.Start(t, "--gpus 1", harness.NoLoginShell)
	c.Env = append(c.Env, "PATH="+c.Root+"/bin:"+harness.Beds()+"/prometheus/usr/bin:"+os.Getenv("PATH"))
	c.Write("hook.lua", `purser.on("admit", function() end)`)
	c.Until(`cp -n hook.lua "$PURSER_SANDBOX/etc/hooks/"; purser hook list`, "admit")
	c.Run("qmgr -c 'create resource licences type=long, flag=q; set server resources_available.licences = 5'")
	c.Finish(c.Submit("-l licences=2", "true"), "0")
	c.Run(strings.Join(commands(t, "admin/metrics.md"), " && "))
	metrics := c.Run(`curl -fsS --cacert purser.pem -H "Authorization: Bearer $(cat purser.token)" ` +
		`"$(purser web url)/metrics" | tee metrics`)
	c.Expect("promtool check metrics <metrics", 0, `\A\z`)
	c.Expect("cat metrics", 0, `^purser_resources\{resource="licences",state="capacity"\} 5$`)

	c.Expect("promtool check rules "+docs+"/alerts.yml && "+
		"promtool test rules "+docs+"/../../tests/clients/alerts_test.yml", 0, "SUCCESS")
	names := regexp.MustCompile(`purser_\w+`)
	for _, name := range names.FindAllString(c.Run("cat "+docs+"/alerts.yml "+docs+"/metrics.md"), -1) {
		if !strings.Contains(metrics, name) {
			t.Errorf("there is no metric %s", name)
		}
	}
	page := c.Run("cat " + docs + "/metrics.md")
	for name := range strings.FieldsSeq(c.Run(`awk '$2 == "TYPE" {print $3}' metrics`)) {
		if !strings.Contains(page, "`"+strings.TrimPrefix(name, "purser_")+"`") {
			t.Errorf("the page on metrics lacks %s", name)
		}
	}
}
