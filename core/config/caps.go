package config

import (
	"maps"
	"slices"
	"strings"
)

// Caps is the [scheduler.caps] table. A key that names a factor of priority bounds that factor's value. A key that
// names a group of factors bounds the sum of their points.
type Caps map[string]float64

// FactorGroup is some factors that can have one cap together, as a component can in Maui.
type FactorGroup struct {
	Name    string
	Factors []string
}

// FactorGroups lists the groups. Every factor that can have a cap is in one.
var FactorGroups = [...]FactorGroup{
	{"credentials", []string{"user", "group", "account", "qos", "queue"}},
	{"targets", []string{"fair_share", "user_target", "group_target", "account_target", "qos_target", "queue_target"}},
	{"service", []string{"wait", "expansion", "job"}},
	{"resources", []string{"size", "nodes", "mem", "walltime"}},
}

func (c Caps) rules() (rules []rule) {
	var known []string
	for _, group := range FactorGroups {
		known = append(known, group.Name)
	}
	wanted := "left out: a cap is for a key of [scheduler.weights], or for one of " + strings.Join(known, ", ")
	for _, group := range FactorGroups {
		known = append(known, group.Factors...)
	}
	for _, name := range slices.Sorted(maps.Keys(c)) {
		key := keyOf("scheduler", "caps", name)
		rules = append(rules,
			rule{key, slices.Contains(known, name), wanted},
			rule{key, c[name] > 0 && c[name] <= maxWeight, "above 0, and at most 1e12"})
	}
	return rules
}
