// Package doctor checks a host and, from the head, its nodes.
package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/model"
	"purser/core/pbstext"
)

// Command is purser doctor.
func Command() console.Command {
	return console.Command{Name: "doctor", Summary: "Check this host, and say what to do about each fault", Run: run,
		Usage: "purser doctor [--etc DIR] [--only CHECK,...] [--json]", Options: `
The checks are configuration, hooks, certificates, head, heads, clock, cgroups,
health, disk, users and versions. On the head they cover every node. Some need root.
Exits 1 on a finding.
`}
}

// Finding is a fault.
type Finding struct {
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}

// Result is that of one check.
type Result struct {
	Check string `json:"check"`
	// Skipped is why it could not be made.
	Skipped  string    `json:"skipped,omitempty"`
	Findings []Finding `json:"findings"`
}

// visit is what the checks share.
type visit struct {
	*Result
	client   *api.Client
	etc      string
	settings *config.Config
	badTOML  error

	asked       bool
	cluster     api.Cluster
	unreachable error
	// nodes is all of them on the head, and elsewhere this one.
	nodes []model.NodeStatus
	// ahead is by how many milliseconds this host's clock leads the head's.
	ahead int64
}

func (v *visit) find(remedy, problem string, args ...any) {
	v.Findings = append(v.Findings, Finding{fmt.Sprintf(problem, args...), remedy})
}

// findOnNodes makes one finding of the nodes that have the same problem.
func (v *visit) findOnNodes(remedy string, problemOf func(*model.NodeStatus) string) {
	var problems []string
	names := map[string][]string{}
	for _, node := range v.nodes {
		if problem := problemOf(&node); problem != "" {
			if names[problem] = append(names[problem], node.Name); len(names[problem]) == 1 {
				problems = append(problems, problem)
			}
		}
	}
	for _, problem := range problems {
		v.find(remedy, "%s: %s", model.NameRanges(names[problem]), problem)
	}
}

type check struct {
	name string
	run  func(*visit)
}

func run(c *console.Console, args []string) error {
	checks := []check{{"configuration", (*visit).configuration}, {"hooks", (*visit).hooks}, {"certificates", (*visit).certificates}, {"head", (*visit).head},
		{"heads", (*visit).heads}, {"clock", (*visit).clock}, {"cgroups", (*visit).cgroups}, {"health", (*visit).health}, {"disk", (*visit).disk}, {"users", (*visit).users}, {"versions", (*visit).versions}}
	flags := console.Flags()
	etc, only, asJSON := flags.String("etc", "", ""), flags.String("only", "", ""), flags.Bool("json", false, "")
	if _, err := console.Operands(flags, args); err != nil {
		return err
	}
	if *only != "" {
		var chosen []check
		for name := range strings.SplitSeq(*only, ",") {
			i := slices.IndexFunc(checks, func(k check) bool { return k.name == name })
			if i < 0 {
				return pbstext.Usagef("there is no check %q", name)
			}
			chosen = append(chosen, checks[i])
		}
		checks = chosen
	}
	if _, err := os.Stat(*etc); *etc != "" && err != nil {
		return err
	}
	files := config.HostFiles(*etc)
	v := &visit{client: c.Client, etc: filepath.Dir(files[0])}
	v.client.Patience = 0
	if v.settings, v.badTOML = config.Load(files...); v.badTOML != nil {
		var err error
		if v.settings, err = config.Load(files[1:]...); err != nil {
			v.settings, _ = config.Load()
		}
	}
	var results []Result
	for _, k := range checks {
		v.Result = &Result{Check: k.name, Findings: []Finding{}}
		k.run(v)
		results = append(results, *v.Result)
	}
	if *asJSON {
		if err := console.JSON(c, results); err != nil {
			return err
		}
	} else {
		show(c, results)
	}
	if slices.ContainsFunc(results, func(r Result) bool { return len(r.Findings) > 0 }) {
		return console.Exit(1)
	}
	return nil
}

func show(c *console.Console, results []Result) {
	for _, r := range results {
		for _, f := range r.Findings {
			c.Printf("FAIL  %s: %s\n      %s\n", r.Check, console.Printable(f.Problem), console.Printable(f.Remedy))
		}
		if len(r.Findings) == 0 && r.Skipped != "" {
			c.Printf("skip  %s: %s\n", r.Check, r.Skipped)
		} else if len(r.Findings) == 0 {
			c.Printf("ok    %s\n", r.Check)
		}
	}
}
