package maui

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
)

// priorityComponent is one of the groups into which Maui divides the factors of a priority.
type priorityComponent struct {
	title   string
	columns []factorColumn
}

// factorColumn pairs Purser's name for a priority factor with Maui's title for it.
type factorColumn struct{ factor, title string }

// weightedComponents returns Maui's components, with only those of their factors that are in weighted.
func weightedComponents(weighted []model.Factor) []priorityComponent {
	all := []priorityComponent{
		{"Cred", []factorColumn{
			{"user", "User"}, {"group", "Group"}, {"account", "Accnt"}, {"qos", "QOS"}, {"queue", "Class"},
			{"credentials_cap", "Cap"},
		}},
		{"FS", []factorColumn{
			{"fair_share", "User"}, {"user_target", "User"}, {"group_target", "Group"},
			{"account_target", "Accnt"}, {"qos_target", "QOS"}, {"queue_target", "Class"}, {"targets_cap", "Cap"},
		}},
		{"Serv", []factorColumn{{"wait", "QTime"}, {"expansion", "XFctr"}, {"job", "UPrio"}, {"service_cap", "Cap"}}},
		{"Res", []factorColumn{
			{"nodes", "Node"}, {"size", "Proc"}, {"mem", "Mem"}, {"walltime", "WTime"}, {"resources_cap", "Cap"},
		}},
		{"Site", []factorColumn{{"hook", "Hook"}}},
	}
	hasNoWeight := func(column factorColumn) bool { return findFactor(weighted, column.factor).Name == "" }
	for i := range all {
		all[i].columns = slices.DeleteFunc(all[i].columns, hasNoWeight)
	}
	return slices.DeleteFunc(all, func(component priorityComponent) bool { return len(component.columns) == 0 })
}

// findFactor returns the factor that has a name, or the zero value.
func findFactor(factors []model.Factor, name string) model.Factor {
	for _, factor := range factors {
		if factor.Name == name {
			return factor
		}
	}
	return model.Factor{}
}

// contributions sums up the points that each factor gives, whatever their sign.
type contributions struct {
	byFactor map[string]float64
	total    float64
}

func (s *contributions) add(factors []model.Factor) {
	if s.byFactor == nil {
		s.byFactor = map[string]float64{}
	}
	for _, factor := range factors {
		points := math.Abs(factor.Points())
		if strings.HasSuffix(factor.Name, "_cap") {
			// A cap takes points away from its component.
			points = -points
		}
		s.byFactor[factor.Name] += points
		s.total += points
	}
}

// componentPercent formats a component's percentage of all the points.
func (s *contributions) componentPercent(component priorityComponent) string {
	var points float64
	for _, column := range component.columns {
		points += s.byFactor[column.factor]
	}
	return formatCell(percent(points, s.total))
}

// factorPercent formats a factor's percentage of all the points.
func (s *contributions) factorPercent(column factorColumn) string {
	return formatCell(percent(s.byFactor[column.factor], s.total))
}

// formatCell formats a number with one decimal, if that fits in five characters.
func formatCell(n float64) string {
	if n > -100 && n < 1000 {
		return fmt.Sprintf("%.1f", n)
	}
	return fmt.Sprintf("%.0f", n)
}

// priorityRow is a line of diagnose -p. Each component has a cell, followed in brackets by one for each factor.
type priorityRow struct {
	label, total  string
	componentCell func(priorityComponent) string
	factorCell    func(factorColumn) string
}

func printPriorityRow(c *console.Console, components []priorityComponent, row priorityRow) {
	c.Printf("%-20s %10s  ", row.label, row.total)
	for _, component := range components {
		var cells []string
		for _, column := range component.columns {
			cells = append(cells, fmt.Sprintf("%5s", row.factorCell(column)))
		}
		c.Printf("%6s(%s)", row.componentCell(component), strings.Join(cells, ":"))
	}
	c.Printf("\n")
}

// diagnosePriorities prints the table of diagnose -p. A job's row has each component's percentage of the job's
// points, and in brackets each factor's points.
func diagnosePriorities(c *console.Console, jobs []*api.JobStatus) {
	var weighted []model.Factor
	if len(jobs) > 0 {
		weighted = jobs[0].Detail.Rank.Priority.Factors
	}
	components := weightedComponents(weighted)
	c.Printf("diagnosing job priority information (partition: ALL)\n\n")
	printPriorityRow(c, components, priorityRow{
		label:         "Job",
		total:         "PRIORITY*",
		componentCell: func(component priorityComponent) string { return component.title },
		factorCell:    func(column factorColumn) string { return column.title },
	})
	printPriorityRow(c, components, priorityRow{
		label:         "             Weights",
		total:         "--------",
		componentCell: func(priorityComponent) string { return "1" },
		factorCell: func(column factorColumn) string {
			return fmt.Sprint(findFactor(weighted, column.factor).Weight)
		},
	})
	c.Printf("\n")
	var overall contributions
	for _, job := range jobs {
		priority := job.Detail.Rank.Priority
		var own contributions
		own.add(priority.Factors)
		overall.add(priority.Factors)
		printPriorityRow(c, components, priorityRow{
			label:         job.ID.String(),
			total:         fmt.Sprintf("%.0f%s", priority.Total, starIf(priority.Starving || priority.Level > 0)),
			componentCell: own.componentPercent,
			factorCell: func(column factorColumn) string {
				return formatCell(findFactor(priority.Factors, column.factor).Points())
			},
		})
	}
	c.Printf("\n")
	printPriorityRow(c, components, priorityRow{
		label:         "Percent Contribution",
		total:         "--------",
		componentCell: overall.componentPercent,
		factorCell:    overall.factorPercent,
	})
	c.Printf("\n* indicates a job that is starving or can preempt, and so comes first\n\n")
}
