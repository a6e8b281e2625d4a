package hooks

import (
	"math"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// ResourceValue reads what a hook has assigned: seconds or bytes, which are rounded up, or text as qsub takes it.
func ResourceValue(catalog resource.Catalog, name string, value model.Datum) (resource.Value, error) {
	kind := catalog.Definition(name).Type
	rounded := value.Kind == model.NumberDatum && (kind == resource.Size || kind == resource.Duration)
	if rounded {
		value.Number = math.Ceil(value.Number)
	}
	parsed, err := catalog.Parse(name, strings.ToValidUTF8(value.String(), "\x00"))
	if err == nil {
		err = resource.CheckUnit(parsed.Name, value.String())
	}
	if rounded && err == nil {
		parsed = resource.Number(parsed.Name, kind, parsed.Amount)
	}
	if err == nil && !resource.Shapes(name) {
		err = model.CheckText(parsed.Text)
	}
	return parsed, err
}
