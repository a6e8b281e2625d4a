package hooks

import (
	"math"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

// ResourceValue parses a value that a hook has assigned to a resource. It is either text as qsub takes it, or a number.
// A number of seconds or bytes is rounded up.
func ResourceValue(catalog resource.Catalog, name string, value model.StoreValue) (resource.Value, error) {
	kind := catalog.Definition(name).Type
	rounded := value.Kind == model.NumberValue && (kind == resource.Size || kind == resource.Duration)
	if rounded {
		value.Number = math.Ceil(value.Number)
	}
	parsed, err := catalog.Parse(name, strings.ToValidUTF8(value.String(), "\x00"))
	if err != nil {
		return parsed, err
	}
	if err := resource.CheckUnit(parsed.Name, value.String()); err != nil {
		return parsed, err
	}
	if rounded {
		parsed = resource.Number(parsed.Name, kind, parsed.Amount)
	}
	// A list of nodes may be long, and is bounded by limits.job_nodes instead.
	if resource.DecidesCores(name) {
		return parsed, nil
	}
	return parsed, model.CheckText(parsed.Text)
}
