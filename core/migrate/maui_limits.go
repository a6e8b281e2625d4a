package migrate

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
)

const (
	inexpressibleLimit = "Purser cannot express this limit. A limit is for one user, group, account or QoS, on the " +
		"server or in an existing queue. For other combinations, use a before_run hook."
	malformedLimit = "%s: %q is neither a whole number nor a pair of soft and hard limits, such as 5,10"
)

// entityKinds maps the words in a limit's key or qualifier to kinds of entity.
var entityKinds = map[string]model.EntityKind{
	"USER":    model.ByUser,
	"GROUP":   model.ByGroup,
	"ACCOUNT": model.ByAccount,
	"ACCT":    model.ByAccount,
	"QOS":     model.ByQoS,
}

// tableEntityKinds maps the table of a credential to the kind of entity that its limits are for.
var tableEntityKinds = map[string]model.EntityKind{
	"users":    model.ByUser,
	"groups":   model.ByGroup,
	"accounts": model.ByAccount,
	"qos":      model.ByQoS,
}

// limitResources maps Maui's limits to the resources that they count.
var limitResources = map[string]string{
	"MAXJOB":  "",
	"MAXPROC": resource.Cores,
	"MAXNODE": resource.NodeCount,
	"MAXMEM":  resource.Mem,
}

// parseLimitKey parses a key such as MAXPROC or MAXJOBPERUSER. counted is the resource that it limits, which is empty
// for a number of jobs. per is the kind of entity after PER, if there is one.
func parseLimitKey(key string) (counted, per string, known bool) {
	key, per, _ = strings.Cut(key, "PER")
	counted, known = limitResources[strings.TrimSuffix(key, "S")]
	return counted, per, known && (per == "" || entityKinds[per] != "")
}

// limitScope returns the objects on which a limit is set, and the entity that it is for. An entity without a name
// means each one of its kind. ok is false if Purser has no such limit.
func (m *mauiImporter) limitScope(c credential, qualifier string) (targets []object, entity model.Entity, ok bool) {
	kind, name, _ := strings.Cut(qualifier, ":")
	kind = strings.ToUpper(strings.TrimSpace(kind))
	name = strings.TrimSpace(name)
	if name == mauiDefault {
		name = ""
	}
	if c.table == "queues" {
		entity = model.Entity{Kind: cmp.Or(entityKinds[kind], model.Overall), Name: name}
		return []object{{model.QueueKind, c.name}}, entity, kind == "" || entityKinds[kind] != ""
	}
	entity = model.Entity{Kind: tableEntityKinds[c.table], Name: strings.TrimPrefix(c.name, config.Others)}
	if kind == "" {
		return []object{theServer}, entity, true
	}
	for _, queue := range m.executionQueues() {
		if kind == "CLASS" && (name == "" || name == queue) {
			targets = append(targets, object{model.QueueKind, queue})
		}
	}
	return targets, entity, targets != nil
}

// importLimit imports a key such as MAXJOB=SOFT,HARD as a max_run limit. It returns false for any other key.
func (m *mauiImporter) importLimit(c credential, param parameter) bool {
	counted, per, known := parseLimitKey(param.key)
	if !known {
		return false
	}
	targets, entity, ok := m.limitScope(c, cmp.Or(per, param.qualifier))
	if !ok || strings.ContainsAny(entity.Name, ",=[]") {
		m.unsupported(inexpressibleLimit)
		return true
	}
	amounts := splitList(param.value, ",")
	for i, amount := range amounts {
		if _, err := strconv.ParseUint(amount, 10, 31); err != nil && amount != "-1" {
			amounts = nil
			break
		}
		if counted == resource.Mem {
			amounts[i] += "mb"
		}
	}
	if len(amounts) != 1 && len(amounts) != 2 {
		m.failf(malformedLimit, param.key, param.value)
		return true
	}
	soft := amounts[0]
	hard := amounts[len(amounts)-1]
	if strings.TrimSuffix(hard, "mb") == "0" || hard[0] == '-' {
		if entity.Name == "" {
			m.notNeeded("In Maui, this value means no limit.")
			return true
		}
		// The only way to exempt an entity from the limit of DEFAULT is to give it a limit of its own.
		hard = strconv.Itoa(math.MaxInt32) + pick(counted == resource.Mem, "mb", "")
	}
	if soft[0] == '-' || strings.TrimSuffix(soft, "mb") == "0" {
		soft = hard
	}
	var made []string
	for _, target := range targets {
		made = append(made, m.setLimit(target, entity, counted, "", hard))
		// A single number is both the hard and the soft limit, so it also overrides the soft limit of DEFAULT.
		if soft != hard || m.hasSoftLimit(target, entity, counted) {
			made = append(made, m.setLimit(target, entity, counted, "_soft", soft))
		}
	}
	m.carried("Sets %s.", strings.Join(made, ", "))
	return true
}

// hasSoftLimit reports whether a soft limit applies to an entity, be it its own or the one for each of its kind.
func (m *mauiImporter) hasSoftLimit(target object, entity model.Entity, counted string) bool {
	limits := m.server.Limits
	if target != theServer {
		limits = m.queues[target.name].Limits
	}
	return slices.ContainsFunc(limits, func(l api.Limit) bool {
		return l.Soft && l.Max.Name == counted &&
			(l.Entity == api.Entity(entity) || l.Entity == api.Entity{Kind: entity.Kind})
	})
}

// setLimit adds an entry to a max_run or max_run_res attribute, and describes the edit. suffix is "_soft" or empty.
func (m *mauiImporter) setLimit(target object, entity model.Entity, counted, suffix, amount string) string {
	attribute := "max_run" + suffix
	if counted != "" {
		attribute = "max_run_res" + suffix + "." + counted
	}
	return m.setEntry(target, attribute, entity, amount)
}
