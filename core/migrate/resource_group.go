package migrate

import (
	"errors"
	"strconv"
	"strings"

	"purser/core/config"
	"purser/core/model"
)

// unknownBranch is the branch of the fair share tree where OpenPBS puts everyone whom resource_group does not list.
const unknownBranch = "unknown"

// entityKind returns the fair_share.by that is nearest to a fairshare_entity, and reports whether it means the
// same.
func entityKind(entity string) (by string, same bool) {
	switch strings.ToLower(entity) {
	case "", "euser":
		return "user", true
	case "egroup":
		return "group", true
	case "account_name":
		return "account", true
	case "egroup:euser":
		return "group", false
	}
	return "user", false
}

// treeEntry is one line of resource_group: a branch or a leaf of the fair share tree.
type treeEntry struct {
	Source
	name string
	config.Department
}

// readResourceGroup imports OpenPBS's fair share tree. entity and unknownShares are the values of fairshare_entity
// and unknown_shares in sched_config.
func (p *planner) readResourceGroup(file *File, entity, unknownShares string) {
	entries, parents := p.parseResourceGroup(file)
	by, same := entityKind(entity)
	if p.files.SchedConfig == nil {
		by = p.policy.FairShare.By
	}
	p.policy.FairShare.By = by
	members := map[string]*map[string]config.Member{
		"user":    &p.policy.Users,
		"group":   &p.policy.Groups,
		"account": &p.policy.Accounts,
	}[by]
	place := func(name string, d config.Department, isBranch bool) string {
		if by == "user" && isBranch {
			updateEntry(&p.policy.Departments, name, func(old *config.Department) { *old = d })
			return "departments." + name
		}
		updateEntry(members, name, func(m *config.Member) { m.Department = d })
		return by + "s." + name
	}
	for _, v := range entries {
		p.current = v.Source
		if same {
			p.carried("Sets %s.", place(v.name, v.Department, parents[v.name]))
		} else {
			p.unsupported("Purser cannot build a fair share tree by %s. "+
				"Give shares to groups and users under [scheduler] in purser.toml.", entity)
		}
	}
	if same && len(entries) > 0 {
		// If the value is not a number, importFairShare has reported that.
		shares, _ := strconv.ParseUint(unknownShares, 10, 32)
		place(unknownBranch, config.Department{Shares: new(float64(shares))}, true)
		place(config.Others, config.Department{Parent: unknownBranch}, false)
		p.current = Source{File: file.Name, Setting: "everyone not listed"}
		p.carried("As in OpenPBS, they go under the branch unknown, which has %d shares.", shares)
	}
	if p.policy.Weights.FairShare == 0 {
		p.note("The fair share tree has no effect while weights.fair_share is 0. " +
			"Set that weight, or import a sched_config that has fair_share: true.")
	}
}

// parseResourceGroup parses lines of the form NAME NUMBER PARENT SHARES, and also returns the names that have
// children. A parent must come before its children, so there can be no cycle.
func (p *planner) parseResourceGroup(file *File) (entries []treeEntry, parents map[string]bool) {
	parents = map[string]bool{}
	lineOf := map[string]int{}
	for _, line := range p.settingLines(file) {
		fields := strings.Fields(line.Text)
		p.current = Source{File: file.Name, Line: line.Number, Setting: strings.Join(fields, " ")}
		if len(fields) != 4 {
			p.unreadable(line, errors.New("the line is not of the form NAME NUMBER PARENT SHARES"))
			continue
		}
		name := fields[0]
		parent := fields[2]
		shares, err := strconv.ParseUint(fields[3], 10, 32)
		_, numberErr := strconv.ParseInt(fields[1], 10, 64)
		switch {
		case err != nil || numberErr != nil:
			p.failf("the number %q and the shares %q must be whole numbers", fields[1], fields[3])
		case model.CheckText(name) != nil || name == "root" || name == unknownBranch || name == config.Others:
			p.failf("%q is not allowed as a name in the fair share tree", name)
		case lineOf[name] != 0:
			p.failf("%s is already on line %d", name, lineOf[name])
		case lineOf[parent] == 0 && parent != "root" && parent != unknownBranch:
			p.failf("the parent %q is neither root nor defined on an earlier line", parent)
		default:
			lineOf[name] = line.Number
			parents[parent] = true
			if parent == "root" {
				parent = ""
			}
			department := config.Department{Shares: new(float64(shares)), Parent: parent}
			entries = append(entries, treeEntry{Source: p.current, name: name, Department: department})
		}
	}
	p.rejectIfUnreadable(len(entries))
	return entries, parents
}
