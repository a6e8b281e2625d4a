package maui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

func diagnoseCommand() console.Command {
	return console.Command{Name: "diagnose", Summary: "Show priorities, fair share, nodes or jobs as tables", Run: diagnose, Usage: "diagnose -p|-f|-q|-r\ndiagnose -n [NODE]\ndiagnose -j [JOB]", Options: `
  -p  each idle job's priority, by the factors that have a weight
  -f  the tree of shares, and what each branch has used
  -q  why each blocked job is so
  -n  the nodes; -j the jobs; -r the reservations
`}
}

func diagnose(c *console.Console, args []string) error {
	given, operands, err := parse(args, "fjnpqr", 0, 1)
	form, conflict := given.oneOf("fjnpqr")
	switch err = cmp.Or(err, conflict); {
	case err != nil:
		return err
	case form == 0:
		return pbstext.Usagef("choose one of -p, -f, -q, -r, -n and -j")
	case len(operands) > 0 && form != 'j' && form != 'n':
		return pbstext.Usagef("-%c takes no operand", form)
	case form == 'f':
		return diagnoseShares(c)
	}
	s, err := takeSurvey(c, api.JobQuery{Placed: form == 'n' || form == 'r'})
	if err == nil && len(operands) > 0 {
		err = s.narrow(c, form, operands[0])
	}
	if err != nil {
		return err
	}
	switch active, idle, blocked := s.sorted(); form {
	case 'n':
		return diagnoseNodes(c, &s)
	case 'j':
		diagnoseJobs(c, s.jobs, len(active))
	case 'r':
		s.diagnoseBookings(c)
	case 'p':
		diagnosePriorities(c, idle)
	default:
		c.Printf("Diagnosing blocked jobs (partition ALL)\n\n")
		for _, job := range blocked {
			c.Printf("job %-20s %s\n", job.ID, console.Printable(job.Detail.Reason.Text))
		}
		c.Printf("\n")
	}
	return nil
}

func (s *survey) narrow(c *console.Console, form byte, name string) error {
	if form == 'n' {
		if s.nodes = slices.DeleteFunc(s.nodes, func(n model.NodeStatus) bool { return !model.SameHost(n.Name, name) }); len(s.nodes) == 0 {
			return fail(c, "cannot locate node '%s'", name)
		}
		return nil
	}
	ref, err := model.ParseJobRef(name)
	s.jobs = slices.DeleteFunc(s.jobs, func(j *model.JobStatus) bool { return j.ID != ref.ID && model.ArrayID(j.ID.Seq) != ref.ID })
	if err != nil || len(s.jobs) == 0 {
		return fail(c, "cannot locate job '%s'", name)
	}
	return nil
}

func diagnoseJobs(c *console.Console, jobs []*model.JobStatus, active int) {
	c.Printf("Name                  State Par Proc QOS     WCLimit R  Min     User    Group  Account  QueuedTime  Network  Opsys   Arch    Mem   Disk  Procs       Class Features\n\n")
	for _, job := range jobs {
		_, booked := fullBookingOf(job)
		chunk := job.Detail.Request.Chunks[0]
		c.Printf("%-18s %8s %3s %4d %3.3s %11s %d %4d %8s %8s %8s %11s   [NONE] [NONE] [NONE] %6s    >=0    NC0 %11s %s\n", job.ID, jobState(job), pick(isActive(job), "DEF", "ALL"),
			job.Cores, console.Printable(cmp.Or(qos(job), "DEF")), clock(limit(job)), pick(booked, 1, 0), job.Cores, job.Owner, job.Detail.Group, console.Printable(cmp.Or(job.Detail.Account, "-")),
			clock(job.Waited), fmt.Sprint(">=", chunk.Each.Get(resource.Mem)/megabyte), "["+job.Queue+":1]", bracketed(features(job, &chunk)))
	}
	c.Printf("\n\nTotal Jobs: %d  Active Jobs: %d\n\n", len(jobs), active)
}

// component is one of Maui's groups of factors, with their keys and its names for them.
type component struct {
	name    string
	factors [][2]string
}

// components has only the factors that have a weight.
func components(weighted []model.Factor) []component {
	all := []component{
		{"Cred", [][2]string{{"user", "User"}, {"group", "Group"}, {"account", "Accnt"}, {"qos", "QOS"}, {"queue", "Class"}}},
		{"FS", [][2]string{{"fair_share", "User"}, {"user_target", "User"}, {"group_target", "Group"}, {"account_target", "Accnt"}, {"qos_target", "QOS"}, {"queue_target", "Class"}}},
		{"Serv", [][2]string{{"wait", "QTime"}, {"expansion", "XFctr"}, {"job", "UPrio"}}},
		{"Res", [][2]string{{"nodes", "Node"}, {"size", "Proc"}, {"mem", "Mem"}, {"walltime", "WTime"}}},
		{"Site", [][2]string{{"hook", "Hook"}}},
	}
	for i := range all {
		all[i].factors = slices.DeleteFunc(all[i].factors, func(f [2]string) bool {
			return !slices.ContainsFunc(weighted, func(w model.Factor) bool { return w.Name == f[0] })
		})
	}
	return slices.DeleteFunc(all, func(c component) bool { return len(c.factors) == 0 })
}

func cell(n float64) string {
	return pick(n > -100 && n < 1000, fmt.Sprintf("%.1f", n), fmt.Sprintf("%.0f", n))
}

// diagnosePriorities gives each component's percentage of a job's points, and in brackets each factor's points.
func diagnosePriorities(c *console.Console, jobs []*model.JobStatus) {
	var weighted []model.Factor
	if len(jobs) > 0 {
		weighted = jobs[0].Detail.Standing.Priority.Factors
	}
	parts := components(weighted)
	row := func(label, total string, head func(component) string, each func(factor [2]string) string) {
		c.Printf("%-20s %10s  ", label, total)
		for _, part := range parts {
			var cells []string
			for _, factor := range part.factors {
				cells = append(cells, fmt.Sprintf("%5s", each(factor)))
			}
			c.Printf("%6s(%s)", head(part), strings.Join(cells, ":"))
		}
		c.Printf("\n")
	}
	find := func(factors []model.Factor, name string) model.Factor {
		if i := slices.IndexFunc(factors, func(f model.Factor) bool { return f.Name == name }); i >= 0 {
			return factors[i]
		}
		return model.Factor{}
	}
	share := func(sizes map[string]float64) func(component) string {
		return func(part component) string {
			var own float64
			for _, factor := range part.factors {
				own += sizes[factor[0]]
			}
			return cell(percent(own, sizes[""]))
		}
	}
	c.Printf("diagnosing job priority information (partition: ALL)\n\n")
	row("Job", "PRIORITY*", func(part component) string { return part.name }, func(f [2]string) string { return f[1] })
	row("             Weights", "--------", func(component) string { return "1" }, func(f [2]string) string { return fmt.Sprint(find(weighted, f[0]).Weight) })
	c.Printf("\n")
	// The sizes of the factors' points, and under the empty name their sum.
	overall := map[string]float64{}
	for _, job := range jobs {
		p, sizes := job.Detail.Standing.Priority, map[string]float64{}
		for _, f := range p.Factors {
			for _, name := range []string{f.Name, ""} {
				sizes[name], overall[name] = sizes[name]+max(f.Points(), -f.Points()), overall[name]+max(f.Points(), -f.Points())
			}
		}
		row(job.ID.String(), fmt.Sprintf("%.0f%s", p.Total, pick(p.Starving || p.Level > 0, "*", "")), share(sizes), func(f [2]string) string { return cell(find(p.Factors, f[0]).Points()) })
	}
	c.Printf("\n")
	row("Percent Contribution", "--------", share(overall), func(f [2]string) string { return cell(percent(overall[f[0]], overall[""])) })
	c.Printf("\n* indicates a job that starves or may preempt, and comes first\n\n")
}

// diagnoseShares has one interval, because use decays smoothly. A star marks a branch that has had more than its share.
func diagnoseShares(c *console.Console) error {
	tree, err := c.Client.FairShare()
	if err != nil {
		return err
	}
	c.Printf("FairShare Information\n\nDepth: 1 intervals   Interval Length: %s   Decay Rate: 0.50\n\n", clock(tree.HalfLife))
	c.Printf("FS Policy: DEDICATEDPS\nSystem FS Settings:  Weight: %g\n\n", tree.Weight)
	c.Printf("FSInterval        %%     Target       0\nFSWeight       ------- -------  1.0000\nTotalUsage      100.00 ------- %7.1f\n", tree.CoreHours)
	headings := map[string]string{"user": "USER", "group": "GROUP", "account": "ACCT", "qos": "QOS", "queue": "CLASS"}
	for i, t := range tree.Targets {
		if i == 0 || t.Kind != tree.Targets[i-1].Kind {
			c.Printf("\n%s\n-------------\n", headings[t.Kind])
		}
		c.Printf("%-14s %7.2f %6s  %7.2f\n", console.Printable(t.Name)+pick(t.Target > 0 && t.Used > t.Target+0.005, "*", ""), t.Used, pick(t.Target > 0, fmt.Sprintf("%.2f", t.Target), "------"), t.Used)
	}
	for _, users := range []bool{true, false} {
		rows := slices.DeleteFunc(slices.Clone(tree.Branches), func(b model.ShareBranch) bool { return b.User != users || tree.Targets != nil && tree.Weight == 0 })
		if len(rows) > 0 {
			c.Printf("\n%s\n-------------\n", pick(users, "USER", pick(tree.By == "user", "DEPARTMENT", headings[tree.By])))
		}
		for _, b := range rows {
			used := percent(b.CoreHours, tree.CoreHours)
			c.Printf("%-14s %7.2f %6.2f  %7.2f\n", console.Printable(strings.Join(b.Path, "/"))+pick(used > 100*b.Target+0.005, "*", ""), used, 100*b.Target, used)
		}
	}
	c.Printf("\n")
	return nil
}
