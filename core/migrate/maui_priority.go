package migrate

import (
	"math"
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model/resource"
)

// subWeight is one of Maui's priority weights, which Maui multiplies by the weight of its component. key is the
// name of the equivalent in [scheduler.weights], and weight points to that.
type subWeight struct {
	component, key string
	weight         *float64
}

// weights returns the weights that Purser has an equivalent for, by their names in Maui.
func (m *mauiImporter) weights() map[string]subWeight {
	w := &m.policy.Weights
	return map[string]subWeight{
		"QUEUETIMEWEIGHT": {"SERVICEWEIGHT", "wait", &w.Wait},
		"XFACTORWEIGHT":   {"SERVICEWEIGHT", "expansion", &w.Expansion},
		"USERWEIGHT":      {"CREDWEIGHT", "user", &w.User},
		"GROUPWEIGHT":     {"CREDWEIGHT", "group", &w.Group},
		"ACCOUNTWEIGHT":   {"CREDWEIGHT", "account", &w.Account},
		"QOSWEIGHT":       {"CREDWEIGHT", "qos", &w.QoS},
		"CLASSWEIGHT":     {"CREDWEIGHT", "queue", &w.Queue},
		"FSUSERWEIGHT":    {"FSWEIGHT", "user_target", &w.UserTarget},
		"FSGROUPWEIGHT":   {"FSWEIGHT", "group_target", &w.GroupTarget},
		"FSACCOUNTWEIGHT": {"FSWEIGHT", "account_target", &w.AccountTarget},
		"FSQOSWEIGHT":     {"FSWEIGHT", "qos_target", &w.QoSTarget},
		"FSCLASSWEIGHT":   {"FSWEIGHT", "queue_target", &w.QueueTarget},
		"PROCWEIGHT":      {"RESWEIGHT", "size", &w.Size},
		"NODEWEIGHT":      {"RESWEIGHT", "nodes", &w.Nodes},
		"MEMWEIGHT":       {"RESWEIGHT", "mem", &w.Mem},
		"WALLTIMEWEIGHT":  {"RESWEIGHT", "walltime", &w.Walltime},
	}
}

// setWeights sets each weight to the product of Maui's weight and that of its component.
func (m *mauiImporter) setWeights() {
	weights := &m.policy.Weights
	*weights = config.Weights{}
	for name, sub := range m.weights() {
		fallback := pick(name == "QUEUETIMEWEIGHT", 1.0, 0)
		product := m.lastNumber(sub.component, 1) * m.lastNumber(name, fallback)
		if product != 0 && (sub.component != "FSWEIGHT" || m.fairShareOn()) {
			*sub.weight = min(max(product, -maxWeight), maxWeight)
		}
	}
	weights.Wait = max(weights.Wait, 0)
	weights.Expansion = max(weights.Expansion, 0)
}

func (m *mauiImporter) fairShareOn() bool {
	return !slices.Contains([]string{"", "NONE", "[NONE]", "OFF", "FALSE", "NO", "0"}, m.lastUpper("FSPOLICY"))
}

// setDecay turns Maui's fair share windows into a half-life. A smooth decay with the resulting mean life gives usage
// the same total weight as the windows do.
func (m *mauiImporter) setDecay() {
	windows := 0.0
	decay := min(max(m.lastNumber("FSDECAY", 1), 0), 1)
	for i := range int(min(m.lastNumber("FSDEPTH", 8), 1000)) {
		windows += math.Pow(decay, float64(i))
	}
	interval, err := resource.ParseDuration(m.lastUpper("FSINTERVAL"))
	if err != nil {
		interval = 12 * 3600
	}
	m.setHalfLife(float64(interval) * max(windows, 1) * math.Ln2)
}

// importWeight gives a verdict on a weight, which setWeights has already applied. It returns false for any other
// parameter.
func (m *mauiImporter) importWeight(param parameter) bool {
	sub, known := m.weights()[param.name]
	switch {
	case !strings.HasSuffix(param.name, "WEIGHT"):
		return false
	case slices.Contains([]string{"SERVICEWEIGHT", "CREDWEIGHT", "FSWEIGHT", "RESWEIGHT"}, param.name):
		m.number(param)
		m.carried("The import multiplies each of this component's subweights by this value.")
	case slices.Contains([]string{"ATTRWEIGHT", "TARGETWEIGHT", "USAGEWEIGHT"}, param.name):
		m.number(param)
		m.notNeeded("This only multiplies its subweights, which the plan lists separately.")
	case m.number(param) == 0 && !known:
		m.notNeeded("This has no effect, because it is zero.")
	case !known:
		m.unsupported("Purser has no such priority factor. A priority hook can add it.")
	case sub.component == "FSWEIGHT" && !m.fairShareOn():
		m.notNeeded("This has no effect, because FSPOLICY does not turn fair share on.")
	case *sub.weight == 0 && m.lastNumber(sub.component, 1)*m.lastNumber(param.name, 0) < 0:
		m.unsupported("This lowered a job's priority as it waited. In Purser, this weight cannot be negative. " +
			"Use a priority hook.")
	default:
		m.carried("Sets weights.%s = %g, which is this weight times %s.", sub.key, *sub.weight, sub.component)
	}
	return true
}

// importFairShare gives a verdict on a parameter of fair share. It returns false for any other.
func (m *mauiImporter) importFairShare(param parameter) bool {
	policy := strings.ToUpper(param.value)
	switch {
	case !slices.Contains([]string{"FSPOLICY", "FSDEPTH", "FSDECAY", "FSINTERVAL"}, param.name):
		return false
	case !m.fairShareOn():
		m.notNeeded("This has no effect, because fair share is off.")
	case param.name != "FSPOLICY":
		if param.name == "FSINTERVAL" {
			m.duration(param)
		} else if n := m.number(param); n < 0 || param.name == "FSDECAY" && n > 1 {
			m.failf("%s: %s is out of range", param.name, param.value)
		}
		m.carried("Purser decays usage smoothly, not in windows. FSINTERVAL, FSDEPTH and FSDECAY together set "+
			"fair_share.half_life = %s.",
			resource.FormatDuration(int64(m.policy.FairShare.HalfLife)))
	case slices.Contains([]string{"DEDICATEDPS", "PSDEDICATED", "ON", "TRUE"}, policy):
		m.carried("Purser too measures usage as allocated cores times run time.")
	case slices.Contains([]string{"DEDICATEDPES", "PESDEDICATED", "UTILIZEDPS", "PSUTILIZED"}, policy):
		m.unsupported("Fair share stays on, but Purser always measures usage as allocated cores times run time, as " +
			"DEDICATEDPS does.")
	case strings.HasSuffix(policy, "%"):
		m.unsupported("The %% made Maui use the ratio of usage to target. " +
			"Fair share stays on, but Purser uses the target minus the usage. " +
			"For similar priorities, divide the fair share weights by a typical target.")
	default:
		m.failf("FSPOLICY: %q is not DEDICATEDPS, DEDICATEDPES, UTILIZEDPS or NONE", param.value)
	}
	return true
}
