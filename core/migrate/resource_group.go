package migrate

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"purser/core/config"
	"purser/core/model"
)

// unknownBranch is where OpenPBS puts those whom resource_group does not list.
const unknownBranch = "unknown"

// entityKind gives the fair_share.by that is nearest to a fairshare_entity, and tells whether it means the same.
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

// vertex is a line of resource_group.
type vertex struct {
	Spot
	name string
	config.Department
}

func (p *planner) readResourceGroup(file *File, entity, unknownShares string) {
	vertices, parents := p.parseResourceGroup(file)
	by, same := entityKind(entity)
	if p.files.SchedConfig == nil {
		by = p.policy.FairShare.By
	}
	p.policy.FairShare.By = by
	members := map[string]*map[string]config.Member{"user": &p.policy.Users, "group": &p.policy.Groups, "account": &p.policy.Accounts}[by]
	place := func(name string, d config.Department, isBranch bool) string {
		if by == "user" && isBranch {
			update(&p.policy.Departments, name, func(old *config.Department) { *old = d })
			return "departments." + name
		}
		update(members, name, func(m *config.Member) { m.Department = d })
		return by + "s." + name
	}
	for _, v := range vertices {
		if p.at = v.Spot; same {
			p.carry("%s", place(v.name, v.Department, parents[v.name]))
		} else {
			p.lack("the tree cannot be of %s; give shares to groups and users in [scheduler]", entity)
		}
	}
	if same && len(vertices) > 0 {
		shares, _ := strconv.ParseUint(unknownShares, 10, 32) // Its own line is left out if it is no number.
		place(unknownBranch, config.Department{Shares: new(float64(shares))}, true)
		place(config.Others, config.Department{Parent: unknownBranch}, false)
		p.at = Spot{File: file.Name, Setting: "those who are not listed"}
		p.carry("they hang under the branch unknown, which has %d shares", shares)
	}
	if p.policy.Weights.FairShare == 0 {
		p.note("The tree of shares has no effect until weights.fair_share is set, as it is by fair_share: true in sched_config.")
	}
}

// parseResourceGroup reads NAME NUMBER PARENT SHARES. A parent comes before its children, so there can be no circle.
func (p *planner) parseResourceGroup(file *File) (vertices []vertex, parents map[string]bool) {
	parents, lineOf := map[string]bool{}, map[string]int{}
	for _, line := range p.lines(file) {
		fields := strings.Fields(line.Text)
		p.at = Spot{File: file.Name, Line: line.Number, Setting: strings.Join(fields, " ")}
		if len(fields) != 4 {
			p.unreadable(line, errors.New("it is not of the form NAME NUMBER PARENT SHARES"))
			continue
		}
		name, parent := fields[0], fields[2]
		shares, err := strconv.ParseUint(fields[3], 10, 32)
		_, numberErr := strconv.ParseInt(fields[1], 10, 64)
		switch {
		case cmp.Or(err, numberErr) != nil:
			p.failf("the number %q and the shares %q must be whole numbers", fields[1], fields[3])
		case model.CheckText(name) != nil || name == "root" || name == unknownBranch || name == config.Others:
			p.failf("%q cannot be a name in the tree", name)
		case lineOf[name] != 0:
			p.failf("%s is on line %d already", name, lineOf[name])
		case lineOf[parent] == 0 && parent != "root" && parent != unknownBranch:
			p.failf("the parent %q is neither root nor on a line before this one", parent)
		default:
			if lineOf[name], parents[parent] = line.Number, true; parent == "root" {
				parent = ""
			}
			vertices = append(vertices, vertex{p.at, name, config.Department{Shares: new(float64(shares)), Parent: parent}})
		}
	}
	p.checkKind(len(vertices))
	return vertices, parents
}
