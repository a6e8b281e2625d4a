package migrate

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
)

// weightOf returns the weight that corresponds to a sort key, or to a variable of a formula. scale is how many of
// OpenPBS's units make one of Purser's. weight is nil if there is none.
func (s *schedImporter) weightOf(term string) (name string, weight *float64, scale float64) {
	w := &s.policy.Weights
	switch strings.ToLower(term) {
	case "job_priority":
		return "job", &w.Job, 1
	case "queue_priority":
		return "queue", &w.Queue, 1
	case "eligible_time":
		return "wait", &w.Wait, 60
	case resource.Cores:
		return "size", &w.Size, 1
	case resource.NodeCount:
		return "nodes", &w.Nodes, 1
	case resource.Walltime:
		return "walltime", &w.Walltime, 1
	case resource.Mem:
		return "mem", &w.Mem, 1024
	}
	return "", nil, 0
}

func (s *schedImporter) importSortKey(o schedOption) {
	fields := append(strings.Fields(strings.ToLower(o.value)), "", "")
	sign := map[string]float64{"high": 1, "low": -1}[fields[1]]
	name, weight, _ := s.weightOf(fields[0])
	switch {
	case sign == 0:
		s.failf("job_sort_key: %q is not a resource followed by HIGH or LOW", o.value)
	case s.last["job_sort_formula"].name != "":
		s.notNeeded("This has no effect, because job_sort_formula overrides it.")
	case weight == nil || s.hasSortKey || name == "wait" || name == "queue":
		s.unsupported("The import converts only the first key, and only job_priority, ncpus, nodect, mem or " +
			"walltime. For any other order, use a priority hook.")
	default:
		*weight = sign
		s.carried("Sets weights.%s = %g.", name, sign)
	}
	s.hasSortKey = true
}

// importFormula turns a job_sort_formula into weights, if it is a sum of terms such as 10*ncpus or eligible_time/3600.
func (s *schedImporter) importFormula(formula string) {
	weights := &s.policy.Weights
	before := *weights
	if !s.hasFile {
		weights.Job = 0
		weights.Queue = maxWeight
	}
	made, ok := s.setFormulaWeights(formula)
	if !ok {
		*weights = before
		s.unsupported("The import converts a formula only if it is a sum of multiples of job_priority, " +
			"queue_priority, eligible_time, ncpus, nodect, mem and walltime. Write this formula as a priority hook.")
		return
	}
	if weights.FairShare > 1 {
		// Fair share only breaks ties. Next to a queue weight of 1e12, so small a term would be lost to rounding.
		weights.FairShare = 1e-2
		weights.Queue = min(weights.Queue, 1e9)
		made = append(made, "weights.fair_share = 0.01 (only to break ties)")
	}
	s.carried("Sets %s.", strings.Join(made, ", "))
}

// setFormulaWeights sets a weight for each term of a formula, and describes each. ok is false if the formula cannot be
// written as weights, some of which may have been set by then.
func (s *schedImporter) setFormulaWeights(formula string) (made []string, ok bool) {
	const number = `(\d+(?:\.\d*)?|\.\d+)`
	// The groups are the sign, a factor before the variable, the variable, * or /, and a number after that.
	term := regexp.MustCompile(`^([+-]?)\(?(?:` + number + `\*)?([A-Za-z_]+)(?:([*/])` + number + `)?\)?`)
	sums := map[*float64]float64{}
	rest := strings.Join(strings.Fields(formula), "")
	for rest != "" {
		match := term.FindStringSubmatch(rest)
		if match == nil || strings.Count(match[0], "(") != strings.Count(match[0], ")") {
			return nil, false
		}
		rest = rest[len(match[0]):]
		name, weight, scale := s.weightOf(match[3])
		if weight == nil || rest != "" && rest[0] != '+' && rest[0] != '-' {
			return nil, false
		}
		factor, _ := strconv.ParseFloat(match[1]+cmp.Or(match[2], "1"), 64)
		second, _ := strconv.ParseFloat(cmp.Or(match[5], "1"), 64)
		if match[4] == "/" {
			second = 1 / second
		}
		sums[weight] += factor * second * scale
		sum := sums[weight]
		if math.IsNaN(sum) || math.Abs(sum) > maxWeight || name == "wait" && sum < 0 {
			return nil, false
		}
		// When jobs are ordered by queue first, that weight already outweighs everything else and must stay.
		if name != "queue" || *weight < maxWeight {
			*weight = sum
		}
		made = append(made, fmt.Sprintf("weights.%s = %g", name, *weight))
	}
	return made, true
}

// importFairShare imports an option about fair share. It returns false for any other option.
func (s *schedImporter) importFairShare(o schedOption) bool {
	switch o.name {
	case "fairshare_entity":
		by, same := entityKind(o.value)
		s.policy.FairShare.By = by
		if same {
			s.carried("Sets fair_share.by = %q.", by)
		} else {
			s.unsupported("Purser's fair share is by user, group or account. "+
				"The import sets the closest, fair_share.by = %q. A queue can have a fair share target instead.", by)
		}
	case "fairshare_decay_time", "half_life", "fairshare_decay_factor":
		s.importDecay(o)
	case "fairshare_usage_res":
		formula := strings.Join(strings.Fields(o.value), "")
		switch {
		case formula == "ncpus*walltime" || formula == "walltime*ncpus":
			s.carried("Purser too measures usage as allocated cores times run time.")
		case !s.isOn("fair_share", false):
			s.notNeeded("This has no effect, because fair share is off.")
		default:
			s.unsupported("Purser always measures usage as allocated cores times run time, as ncpus*walltime does.")
		}
	case "unknown_shares":
		shares, err := strconv.ParseUint(o.value, 10, 32)
		switch {
		case err != nil:
			s.failf("unknown_shares: %q is not a whole number", o.value)
		case s.files.ResourceGroup == nil:
			s.notNeeded("Without --resource-group, everyone has equal shares.")
		default:
			s.carried("The branch unknown, for everyone whom resource_group does not list, gets %d shares.", shares)
		}
	default:
		return false
	}
	return true
}

// importDecay computes the half-life from the decay's period and factor. o is one of the options that give those.
func (s *schedImporter) importDecay(o schedOption) {
	period := int64(model.Day)
	periodOption := cmp.Or(s.last["fairshare_decay_time"], s.last["half_life"])
	if periodOption == o {
		period = s.duration(o)
	} else if seconds, err := resource.ParseDuration(periodOption.value); err == nil {
		period = seconds
	}
	factor, err := strconv.ParseFloat(s.last["fairshare_decay_factor"].value, 64)
	isValid := err == nil && factor > 0 && factor < 1
	if !isValid {
		factor = 0.5
		if o.name == "fairshare_decay_factor" {
			s.failf("fairshare_decay_factor: %q is not between 0 and 1", o.value)
		}
	}
	s.carried("Sets %s.", s.setHalfLife(float64(period)*math.Log(0.5)/math.Log(factor)))
}

// setHalfLife sets the half-life of fair share, within its bounds, and describes the result.
func (p *planner) setHalfLife(seconds float64) string {
	p.policy.FairShare.HalfLife = config.Seconds(min(max(math.Round(seconds), 1), 100*365*model.Day))
	return "fair_share.half_life = " + resource.FormatDuration(int64(p.policy.FairShare.HalfLife))
}
