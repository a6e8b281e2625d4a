package migrate

import (
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// defineResources comes before all other statements, and takes each resource's together, because only the whole need be valid.
func (p *planner) defineResources(statements []statement) {
	var definitions []resource.Definition
	var last []Spot
	for _, s := range statements {
		if s.Kind != model.ResourceKind || s.Verb != model.Create && s.Verb != model.Set {
			continue
		}
		p.at, p.isOpenPBS = s.spot(s.Text), true
		if len(s.Names) == 0 {
			p.failf("name a resource")
		}
		for _, name := range s.Names {
			if resource.Builtin(name) {
				p.skip("%s is built in", name)
				continue
			}
			i := slices.IndexFunc(definitions, func(d resource.Definition) bool { return strings.EqualFold(d.Name, name) })
			if i < 0 {
				d, err := p.catalog.Lookup(name)
				if err != nil {
					d = resource.Definition{Name: name, Type: resource.String}
				}
				i, definitions, last = len(definitions), append(definitions, d), append(last, Spot{})
			}
			for _, edit := range s.Edits {
				edit, _ = model.FromDump(model.ResourceKind, edit)
				edit.Value = strings.ToLower(edit.Value)
				if _, err := model.ResourceTable().Apply(&definitions[i], edit, nil); err != nil {
					p.fail(err)
				}
			}
			last[i] = p.at
			p.carry("")
		}
	}
	for i, d := range definitions {
		p.at = last[i]
		if err := d.Validate(); err != nil {
			p.failf("resource %s: %v", d.Name, err)
		} else {
			p.define(d)
		}
	}
	p.inferResources(statements)
}

// sighting is how the files use a resource that none of them defines.
type sighting struct {
	Spot
	name          string
	values        []string
	onNodes, list bool
}

// inferResources is for TORQUE, which needs no definitions, and for the releases of PBS that keep them in a file of their own.
func (p *planner) inferResources(statements []statement) {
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
