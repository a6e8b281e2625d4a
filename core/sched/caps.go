package sched

import (
	"slices"

	"purser/core/config"
	"purser/core/model"
)

// This file applies [scheduler.caps]. As in Maui, a cap is only an upper bound.

// groupPoints has the points of each of config.FactorGroups.
type groupPoints [len(config.FactorGroups)]float64

// capValues lowers each factor's value to its cap.
func capValues(caps config.Caps, factors []model.Factor) {
	if len(caps) == 0 {
		return
	}
	for i := range factors {
		if most, capped := caps[factors[i].Name]; capped {
			factors[i].Value = min(factors[i].Value, most)
		}
	}
}

// sumByGroup adds up the points of each group, and of the factors that are in none.
func sumByGroup(factors []model.Factor) (groups groupPoints, rest float64) {
	for _, factor := range factors {
		if factor.Points() == 0 {
			continue
		}
		has := func(group config.FactorGroup) bool { return slices.Contains(group.Factors, factor.Name) }
		if i := slices.IndexFunc(config.FactorGroups[:], has); i >= 0 {
			groups[i] += factor.Points()
		} else {
			rest += factor.Points()
		}
	}
	return groups, rest
}

// cappedSum returns the priority that some factors give. Jobs whose groups are all at their caps get exactly the same
// number, so that the older one goes first.
func cappedSum(caps config.Caps, factors []model.Factor) float64 {
	if len(caps) == 0 {
		return sumPoints(factors)
	}
	groups, total := sumByGroup(factors)
	for i, points := range groups {
		if most, capped := caps[config.FactorGroups[i].Name]; capped {
			points = min(points, most)
		}
		total += points
	}
	return total
}

// groupCapTerms returns a term for each group that has a cap, with the points that the cap takes away. With those, the
// terms that users see add up to the priority.
func groupCapTerms(caps config.Caps, factors []model.Factor) (terms []model.Factor) {
	if len(caps) == 0 {
		return nil
	}
	groups, _ := sumByGroup(factors)
	for i, group := range config.FactorGroups {
		if most, capped := caps[group.Name]; capped {
			terms = append(terms, model.Factor{Name: group.Name + "_cap", Weight: 1, Value: min(most-groups[i], 0)})
		}
	}
	return terms
}

// cappedFactors names the factors whose values have reached their caps.
func cappedFactors(caps config.Caps, factors []model.Factor) (names []string) {
	for _, factor := range factors {
		if most, capped := caps[factor.Name]; capped && factor.Value >= most {
			names = append(names, factor.Name)
		}
	}
	return names
}

// capsWaits reports whether a cap can stop a job's priority from growing as it waits.
func capsWaits(caps config.Caps) bool {
	return caps["wait"] > 0 || caps["expansion"] > 0 || caps["service"] > 0
}
