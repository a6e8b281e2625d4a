//go:build clients

// Package clients runs real programs against a sandbox: workflow tools, a browser, curl and promtool.
package clients

import (
	"os"
	"path/filepath"
	"testing"

	"purser/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestWorkflowToolsRunInEachDialect(t *testing.T) {
	here, err := filepath.Abs(".")
	harness.Check(t, err)
	commands := map[string]string{
		"dask":      "python " + here + "/use_dask.py",
		"parsl":     "python " + here + "/use_parsl.py",
		"snakemake": "sh " + here + "/use_snakemake.sh",
	}
	environment := "PATH=" + os.Getenv("PURSER_CLIENTS") + "/bin:$PATH HOME=$PWD "
	for _, dialect := range []string{"torque", "openpbs"} {
		for tool, command := range commands {
			t.Run(tool+"-"+dialect, func(t *testing.T) {
				c := harness.Start(t, "--dialect "+dialect, harness.NoLoginShell)
				c.Expect(environment+command+" "+dialect, 0, "^all is well$")
				c.Until("qselect -s QRE | wc -l", "^0$")
				c.Run("purser audit")
			})
		}
	}
}
