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

func TestWorkflowTools(t *testing.T) {
	here, err := filepath.Abs(".")
	harness.Check(t, err)
	for _, dialect := range []string{"torque", "openpbs"} {
		for tool, command := range map[string]string{"dask": "python " + here + "/use_dask.py", "parsl": "python " + here + "/use_parsl.py", "snakemake": "sh " + here + "/use_snakemake.sh"} {
			t.Run(tool+"-"+dialect, func(t *testing.T) {
				c := harness.Start(t, "--dialect "+dialect, harness.Quick)
				c.Expect(`PATH=`+os.Getenv("PURSER_CLIENTS")+`/bin:$PATH HOME=$PWD `+command+" "+dialect, 0, "^all is well$")
				c.Until("qselect -s QRE | wc -l", "^0$")
				c.Run("purser audit")
			})
		}
	}
}
