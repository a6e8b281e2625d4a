package migrate

import (
	"fmt"
	"slices"
	"strings"

	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/resource"
)

// declaration is a resource as the statements so far define it. items holds the indices of their items in the plan.
type declaration struct {
	resource.Definition
	items []int
}

// defineResources imports the statements about resources, before all others. It takes all those about one resource
// together, because only the final definition has to be valid.
func (p *planner) defineResources(statements []statement) {
	var declared []*declaration
	for _, s := range statements {
		if s.Kind != model.ResourceKind || s.Verb != model.Create && s.Verb != model.Set {
			continue
		}
		p.current = s.source(s.Text)
		p.isOpenPBS = true
		p.current.restricts = true
		if len(s.Names) == 0 {
			p.failf("the statement does not say which resource it is about")
		}
		for _, name := range s.Names {
			if resource.Builtin(name) {
				p.importBuiltin(name, s.Edits)
				continue
			}
			i := slices.IndexFunc(declared, func(d *declaration) bool { return strings.EqualFold(d.Name, name) })
			if i < 0 {
				d, err := p.catalog.Lookup(name)
				if err != nil {
					d = resource.Definition{Name: name, Type: resource.String}
				}
				i = len(declared)
				declared = append(declared, &declaration{Definition: d})
			}
			p.declare(declared[i], s.Edits)
		}
	}
	for _, d := range declared {
		p.finishDeclaration(d)
	}
	p.inferResources(statements, declared)
}

// declare applies one statement's edits to a declaration, and lists it as carried over until finishDeclaration
// decides.
func (p *planner) declare(d *declaration, edits []model.Edit) {
	for _, edit := range edits {
		edit, _ = dialect.FromDump(model.ResourceKind, edit)
		edit.Value = strings.ToLower(edit.Value)
		if _, err := dialect.ResourceTable().Apply(&d.Definition, edit, nil); err != nil {
			p.fail(err)
			return
		}
	}
	d.items = append(d.items, len(p.Items))
	p.Items = append(p.Items, Item{Source: p.current, Verdict: Carried})
}

// finishDeclaration defines a resource or, if it is not valid, makes its statements unsupported.
func (p *planner) finishDeclaration(d *declaration) {
	err := d.Validate()
	if err == nil {
		p.define(d.Definition)
		return
	}
	for _, i := range d.items {
		item := &p.Items[i]
		item.Verdict = Unsupported
		item.Restricts = true
		item.Detail = fmt.Sprintf("The import does not create resource %s: %v", d.Name, err)
	}
}

// importBuiltin handles the definition of a resource that the old site had to create, and that is built into
// Purser.
func (p *planner) importBuiltin(name string, edits []model.Edit) {
	if resource.Ignorable(name) {
		p.redefined = appendUnique(p.redefined, strings.ToLower(name))
	}
	hidesFromUsers := slices.ContainsFunc(edits, func(edit model.Edit) bool {
		return strings.EqualFold(edit.Attribute, "flag") && resource.Definition{Flags: edit.Value}.Restricted()
	})
	if hidesFromUsers && !p.catalog.Definition(name).Restricted() {
		p.unsupported("The flag kept users from requesting %s. In Purser, that resource is built in, and any user "+
			"may request it. An admit hook can reject such requests.", name)
	} else {
		p.notNeeded("%s is built in to Purser.", name)
	}
}

// resourceUse records how the files use a resource that none of them defines.
type resourceUse struct {
	Source
	name            string
	values          []string
	onNodes, isList bool
}

// inferResources defines the resources that the files use without defining them. TORQUE needs no definitions, and some
// releases of PBS keep them in a separate file.
func (p *planner) inferResources(statements []statement, declared []*declaration) {
	for _, use := range p.undefinedResources(statements) {
		// A guess must not replace a definition that was unsupported, because it would lack that one's flags.
		if slices.ContainsFunc(declared, func(d *declaration) bool { return strings.EqualFold(d.Name, use.name) }) {
			continue
		}
		if d := use.definition(); d.Validate() == nil {
			p.current = use.Source
			p.define(d)
			p.carried("The files use this resource without defining it. "+
				"Judging by its values, the import creates it with type = %s, flag = %q.", d.Type, d.Flags)
		}
	}
}

// undefinedResources returns how the statements use each resource that is not in the catalog.
func (p *planner) undefinedResources(statements []statement) (uses []*resourceUse) {
	for _, s := range statements {
		for _, edit := range s.Edits {
			attribute := strings.ToLower(edit.Attribute)
			if attribute != "resources_available" && attribute != "default_chunk" {
				continue
			}
			if edit.Op == model.Unset || edit.Resource == "" || strings.HasPrefix(edit.Value, "@") {
				continue
			}
			if _, err := p.catalog.Lookup(edit.Resource); err == nil {
				continue
			}
			i := slices.IndexFunc(uses, func(u *resourceUse) bool { return strings.EqualFold(u.name, edit.Resource) })
			if i < 0 {
				i = len(uses)
				uses = append(uses, &resourceUse{Source: s.source("resource " + edit.Resource), name: edit.Resource})
			}
			use := uses[i]
			use.values = append(use.values, edit.Value)
			use.onNodes = use.onNodes || s.Kind == model.NodeKind || attribute == "default_chunk"
			use.isList = use.isList || edit.Op != model.Assign || strings.Contains(edit.Value, ",")
		}
	}
	return uses
}

// inferType returns the narrowest type that all the resource's values have.
func (u *resourceUse) inferType() resource.Type {
	if u.isList {
		return resource.StringArray
	}
	narrowestFirst := []resource.Type{resource.Long, resource.Float, resource.Size, resource.Boolean, resource.String}
	for _, kind := range narrowestFirst {
		isInvalid := func(text string) bool {
			_, err := kind.Parse(u.name, text)
			return err != nil
		}
		if !slices.ContainsFunc(u.values, isInvalid) {
			return kind
		}
	}
	return resource.StringArray
}

// definition guesses the resource's type and flags from how it is used.
func (u *resourceUse) definition() resource.Definition {
	d := resource.Definition{Name: u.name, Type: u.inferType()}
	switch {
	case u.onNodes && d.Type.Numeric():
		d.Flags = "nh"
	case u.onNodes:
		d.Flags = "h"
	case d.Type.Numeric():
		d.Flags = "q"
	}
	return d
}
