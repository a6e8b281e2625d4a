package admin

import (
	"runtime"

	"purser/core/cli/console"
	"purser/core/platform/system"
)

func versionCommand() console.Command {
	return console.Command{
		Name:    "version",
		Summary: "Print the version",
		Run:     runVersion,
		Usage:   "purser version [--json]",
		Options: `
Options:
  --json  print JSON, which also has the Go version and the architecture
`,
	}
}

func runVersion(c *console.Console, args []string) error {
	asJSON, err := parseJSONFlag(args)
	if err != nil {
		return err
	}
	build := map[string]string{"version": system.Version(), "go": runtime.Version(), "arch": runtime.GOARCH}
	return printResult(c, build, asJSON, func() { c.Printf("purser %s\n", system.Version()) })
}
