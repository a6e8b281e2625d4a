// Package doctor implements purser doctor, which checks a host for faults and says how to fix them. On a head it
// also checks the nodes.
package doctor

import (
	"os"
	"slices"
	"strings"

	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
)

// Command returns the doctor command.
func Command() console.Command {
	return console.Command{
		Name:    "doctor",
		Summary: "Check this host, and say how to fix each fault",
		Run:     run,
		Usage:   "purser doctor [--etc DIR] [--only CHECK,...] [--json]",
		Options: `
On a head, the checks also cover every node. Some checks need root, and are
skipped without it. purser doctor exits 1 if it finds a fault.

Options:
  --etc DIR         the configuration directory (default: /etc/purser)
  --only CHECK,...  run only these checks (default: all)
  --json            print JSON

Checks:
  configuration     purser.toml loads, and only root can change it
  hooks             the hooks load
  certificates      this host has joined a cluster, and its certificate is valid
  head              the head answers, and the nodes are connected to it
  heads             there is a leader, every head is up and agrees with it, and
                    each head's files match the cluster's policy
  clock             the clocks differ by less than 5 seconds
  cgroups           the nodes can confine jobs to their cores and memory
  health            the nodes pass their health checks, and jobs do not keep
                    failing on any of them
  disk              the daemons' directories can be written, and have free space
  users             users can be looked up, each within 2 seconds
  selinux           SELinux lets "purser pam" do its work, if sshd uses it
  versions          this command, the head and the agents are of the same
                    release

Examples:
  purser doctor --only head,clock
      Check only the connections and the clocks.
`,
	}
}

// Finding is a fault that a check has found, and what to do about it.
type Finding struct {
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}

// Result is the outcome of one check.
type Result struct {
	Check string `json:"check"`
	// Skipped says why the check could not be made, if it could not.
	Skipped  string    `json:"skipped,omitempty"`
	Findings []Finding `json:"findings"`
}

// check is one of the doctor's checks. Its name is the one that --only takes.
type check struct {
	name string
	run  func(*checker)
}

// selectChecks returns the checks that --only names, or all of them if only is empty.
func selectChecks(only string) ([]check, error) {
	all := []check{
		{"configuration", (*checker).checkConfiguration},
		{"hooks", (*checker).checkHooks},
		{"certificates", (*checker).checkCertificates},
		{"head", (*checker).checkConnections},
		{"heads", (*checker).checkHeads},
		{"clock", (*checker).checkClocks},
		{"cgroups", (*checker).checkCgroups},
		{"health", (*checker).checkHealth},
		{"disk", (*checker).checkDisk},
		{"users", (*checker).checkUsers},
		{"selinux", (*checker).checkSELinux},
		{"versions", (*checker).checkVersions},
	}
	if only == "" {
		return all, nil
	}
	var selected []check
	for name := range strings.SplitSeq(only, ",") {
		i := slices.IndexFunc(all, func(ch check) bool { return ch.name == name })
		if i < 0 {
			return nil, pbstext.Usagef("there is no check %q; the checks are %s", name, checkNames(all))
		}
		selected = append(selected, all[i])
	}
	return selected, nil
}

func checkNames(checks []check) string {
	var names []string
	for _, ch := range checks {
		names = append(names, ch.name)
	}
	return strings.Join(names, ", ")
}

func run(c *console.Console, args []string) error {
	flags := console.Flags()
	etc := flags.String("etc", "", "")
	only := flags.String("only", "", "")
	asJSON := flags.Bool("json", false, "")
	if _, err := console.Operands(flags, args); err != nil {
		return err
	}
	checks, err := selectChecks(*only)
	if err != nil {
		return err
	}
	if *etc != "" {
		if _, err := os.Stat(*etc); err != nil {
			return err
		}
	}
	// A head that does not answer is a finding, and not something to wait for.
	c.Client.RetryFor = 0
	k := newChecker(c.Client, *etc)
	var results []Result
	for _, ch := range checks {
		k.result = Result{Check: ch.name, Findings: []Finding{}}
		ch.run(k)
		results = append(results, k.result)
	}
	if *asJSON {
		if err := console.JSON(c, results); err != nil {
			return err
		}
	} else {
		printResults(c, results)
	}
	if slices.ContainsFunc(results, func(r Result) bool { return len(r.Findings) > 0 }) {
		return console.Exit(1)
	}
	return nil
}

func printResults(c *console.Console, results []Result) {
	for _, r := range results {
		switch {
		case len(r.Findings) > 0:
			for _, f := range r.Findings {
				c.Printf("FAIL  %s: %s\n", r.Check, console.Printable(f.Problem))
				c.Printf("      %s\n", console.Printable(f.Remedy))
			}
		case r.Skipped != "":
			c.Printf("skip  %s: %s\n", r.Check, r.Skipped)
		default:
			c.Printf("ok    %s\n", r.Check)
		}
	}
}
