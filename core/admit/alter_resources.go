package admit

import (
	"cmp"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
)

// alterResources unsets the resources that have no value, and sets the others.
func (a Admitter) alterResources(c *candidate, items []model.ResourceText) error {
	if len(items) == 0 {
		return nil
	}
	spec := &c.spec
	before := spec.Explicit
	given := spec.Explicit
	var assigned []model.ResourceText
	for _, item := range items {
		d, err := a.State.Catalog.Lookup(item.Name)
		switch {
		case err != nil:
			return err
		case d.Name == resource.SoftWalltime && c.requester.Manager:
			given, err = a.withSoftWalltime(given, item.Value)
			if err != nil {
				return err
			}
		case d.Restricted():
			return model.Errorf(model.ReadOnly, "%s cannot be requested; only defaults and hooks set it", d.Name)
		case item.Value == "":
			given = given.Without(d.Name)
		default:
			assigned = append(assigned, item)
		}
	}
	values, err := a.parseResources(spec, assigned)
	if err != nil {
		return err
	}
	spec.Explicit, err = a.mergeResources(spec, given, values)
	if err != nil {
		return err
	}
	spec.SetByUser = slices.DeleteFunc(slices.Clone(spec.SetByUser), func(name string) bool {
		return before.Has(name) && !spec.Explicit.Bounded().Has(name)
	})
	for _, value := range values.Bounded() {
		c.markChosen(value.Name)
	}
	return checkSoftWalltime(spec, before)
}

// withSoftWalltime sets soft_walltime, or unsets it if the text is empty. Only managers, hooks and defaults may.
func (a Admitter) withSoftWalltime(given resource.List, text string) (resource.List, error) {
	if text == "" {
		return given.Without(resource.SoftWalltime), nil
	}
	value, err := a.State.Catalog.Parse(resource.SoftWalltime, text)
	if err != nil {
		return nil, err
	}
	return given.With(value), nil
}

// checkSoftWalltime refuses an alteration that puts a job's soft_walltime above its walltime. One that a hook or a
// default has already put there is no obstacle.
func checkSoftWalltime(spec *model.Spec, before resource.List) error {
	soft := spec.Explicit.Get(resource.SoftWalltime)
	walltime := cmp.Or(spec.Explicit.Get(resource.Walltime).Amount, spec.Walltime())
	wasAbove := soft == before.Get(resource.SoftWalltime) && spec.Walltime() > 0 && soft.Amount > spec.Walltime()
	if walltime > 0 && soft.Amount > walltime && !wasAbove {
		return model.Errorf(model.BadValue, "soft_walltime=%s is more than walltime=%s",
			soft.Text, resource.FormatDuration(walltime))
	}
	return nil
}

// mergeResources returns the given resources of a job with the user's new values merged in.
func (a Admitter) mergeResources(spec *model.Spec, given, values resource.List) (resource.List, error) {
	rules := a.rules(spec.Queue)
	if values.Has(resource.Select) {
		given = rules.PrepareForSelect(given)
	}
	merged, err := rules.Change(given, values, slices.Contains(spec.SetByUser, given.Layout().Name))
	if err == nil {
		return merged, nil
	}
	// The new values may conflict with what a hook or a routing queue added. That gives way, and the hooks run again.
	usersOwn := slices.DeleteFunc(slices.Clone(given), func(v resource.Value) bool {
		return resource.AffectsPlacement(v.Name) && !slices.Contains(spec.SetByUser, v.Name)
	})
	return rules.Change(usersOwn, values, true)
}
