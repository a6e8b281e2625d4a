package migrate

import (
	"strings"

	"purser/core/config"
)

// componentCaps maps the cap of each of Maui's components to its weight, and to its key in [scheduler.caps].
var componentCaps = map[string]struct{ weight, key string }{
	"CREDCAP":    {"CREDWEIGHT", "credentials"},
	"FSCAP":      {"FSWEIGHT", "targets"},
	"SERVICECAP": {"SERVICEWEIGHT", "service"},
	"RESCAP":     {"RESWEIGHT", "resources"},
}

// foreignCaps are the caps of the factors that Purser does not have.
const foreignCaps = `ATTR*CAP BYPASSCAP CONSUMEDCAP DISKCAP PECAP PERCENTCAP PSCAP REMAININGCAP SPVIOLATIONCAP
	SWAPCAP TARGET*CAP USAGE*CAP`

// importCap imports a cap on a factor of priority, or on a component. It returns false for any other parameter.
func (m *mauiImporter) importCap(param parameter) bool {
	factor, isCap := strings.CutSuffix(param.name, "CAP")
	sub, isFactor := m.weights()[factor+"WEIGHT"]
	component, isComponent := componentCaps[param.name]
	if !isCap || !isFactor && !isComponent && !matchesAny(foreignCaps, param.name) {
		return false
	}
	most := m.number(param)
	weight := m.lastNumber(component.weight, 1)
	switch {
	case most <= 0:
		m.notNeeded("In Maui, this value means no cap.")
	case isFactor:
		m.setCap(sub.key, most)
		m.carried("Sets caps.%s = %g.", sub.key, most)
	case !isComponent:
		m.notNeeded("Purser has no such priority factor. The plan lists its weight, if it has one.")
	case weight == 0:
		m.notNeeded("This has no effect, because %s is zero.", component.weight)
	case weight < 0:
		m.unsupported("With a negative %s, this was a lower bound on the points. Purser's caps are upper bounds. "+
			"Use a priority hook.", component.weight)
	default:
		m.setCap(component.key, min(most*weight, maxWeight))
		m.carried("Sets caps.%s = %g, which is this cap times %s.",
			component.key, m.policy.Caps[component.key], component.weight)
	}
	return true
}

func (m *mauiImporter) setCap(key string, most float64) {
	if m.policy.Caps == nil {
		m.policy.Caps = config.Caps{}
	}
	m.policy.Caps[key] = most
}
