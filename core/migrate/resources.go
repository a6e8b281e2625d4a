package migrate

import (
	"fmt"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// declaration is a resource as the statements about it leave it, with the items of those statements.
type declaration struct {
	resource.Definition
	items []int
}

// defineResources comes before all other statements, and takes each resource's together, because only the whole need be valid.
func (p *planner) defineResources(statements []statement) {
	var declared []*declaration
	for _, s := range statements {
		if s.Kind != model.ResourceKind || s.Verb != model.Create && s.Verb != model.Set {
			continue
		}
		p.at, p.isOpenPBS = s.spot(s.Text), true
		p.at.restricts = true
		if len(s.Names) == 0 {
			p.failf("name a resource")
		}
		for _, name := range s.Names {
			if resource.Builtin(name) {
				p.takeBuiltin(name, s.Edits)
				continue
			}
			i := slices.IndexFunc(declared, func(d *declaration) bool { return strings.EqualFold(d.Name, name) })
			if i < 0 {
				d, err := p.catalog.Lookup(name)
				if err != nil {
					d = resource.Definition{Name: name, Type: resource.String}
				}
				i, declared = len(declared), append(declared, &declaration{Definition: d})
			}
			p.declare(declared[i], s.Edits)
		}
	}
	for _, d := range declared {
		p.settleDeclaration(d)
	}
	p.inferResources(statements, declared)
}

func (p *planner) declare(d *declaration, edits []model.Edit) {
	for _, edit := range edits {
		edit, _ = model.FromDump(model.ResourceKind, edit)
		edit.Value = strings.ToLower(edit.Value)
		if _, err := model.ResourceTable().Apply(&d.Definition, edit, nil); err != nil {
			p.fail(err)
			return
		}
	}
	d.items = append(d.items, len(p.Items))
	p.Items = append(p.Items, Item{Spot: p.at, Verdict: Carried})
}

// settleDeclaration defines a resource, or else makes its statements unsupported.
func (p *planner) settleDeclaration(d *declaration) {
	err := d.Validate()
	if err == nil {
		p.define(d.Definition)
		return
	}
	for _, i := range d.items {
		item := &p.Items[i]
		item.Verdict, item.Restricts = Unsupported, true
		item.Detail = fmt.Sprintf("resource %s is not made: %v", d.Name, err)
	}
}

// takeBuiltin is for a resource that the site had to create, and that every cluster has here.
func (p *planner) takeBuiltin(name string, edits []model.Edit) {
	if resource.Ignorable(name) {
		p.redefined = include(p.redefined, strings.ToLower(name))
	}
	hidesFromUsers := slices.ContainsFunc(edits, func(edit model.Edit) bool {
		return strings.EqualFold(edit.Attribute, "flag") && resource.Definition{Flags: edit.Value}.Restricted()
	})
	if hidesFromUsers && !p.catalog.Definition(name).Restricted() {
		p.lack("%s is built in, and any user may ask for it; an admit hook can refuse that", name)
	} else {
		p.skip("%s is built in", name)
	}
}

// sighting is how the files use a resource that none of them defines.
type sighting struct {
	Spot
	name          string
	values        []string
	onNodes, list bool
}

// inferResources is for TORQUE, which needs no definitions, and for the releases of PBS that keep them in a file of their own.
func (p *planner) inferResources(statements []statement, declared []*declaration) {
	var seen []*sighting
	for _, s := range statements {
		for _, edit := range s.Edits {
			attribute := strings.ToLower(edit.Attribute)
			if attribute != "resources_available" && attribute != "default_chunk" || edit.Op == model.Unset || edit.Resource == "" || strings.HasPrefix(edit.Value, "@") {
				continue
			} else if _, unknown := p.catalog.Lookup(edit.Resource); unknown == nil {
				continue
			}
			i := slices.IndexFunc(seen, func(other *sighting) bool { return strings.EqualFold(other.name, edit.Resource) })
			if i < 0 {
				i, seen = len(seen), append(seen, &sighting{Spot: s.spot("resource " + edit.Resource), name: edit.Resource})
			}
			use := seen[i]
			use.values, use.onNodes = append(use.values, edit.Value), use.onNodes || s.Kind == model.NodeKind || attribute == "default_chunk"
			use.list = use.list || edit.Op != model.Assign || strings.Contains(edit.Value, ",")
		}
	}
	for _, use := range seen {
		// A guess must not stand in for a definition that is unsupported, whose flags it would lack.
		if slices.ContainsFunc(declared, func(d *declaration) bool { return strings.EqualFold(d.Name, use.name) }) {
			continue
		}
		if d := use.definition(); d.Validate() == nil {
			p.at = use.Spot
			p.define(d)
			p.carry("no file defines it, so by its values it gets type = %s, flag = %q", d.Type, d.Flags)
		}
	}
}

func (s *sighting) definition() resource.Definition {
	d := resource.Definition{Name: s.name, Type: resource.StringArray}
	for _, kind := range []resource.Type{resource.String, resource.Boolean, resource.Size, resource.Float, resource.Long} {
		if !s.list && !slices.ContainsFunc(s.values, func(text string) bool {
			_, err := kind.Parse(s.name, text)
			return err != nil
		}) {
			d.Type = kind
		}
	}
	switch {
	case s.onNodes && d.Type.Numeric():
		d.Flags = "nh"
	case s.onNodes:
		d.Flags = "h"
	case d.Type.Numeric():
		d.Flags = "q"
	}
	return d
}
