package doctor

import (
	"fmt"
	"maps"
	"slices"

	"purser/core/model/resource"
)

// checkPrices checks that each resource with a price exists, and is counted. purser.toml cannot be refused for that,
// because a site may define the resource later.
func (k *checker) checkPrices() {
	if len(k.cfg.Scheduler.Price) == 0 || k.loadCluster() != nil {
		return
	}
	catalog, err := k.client.Resources()
	if err != nil {
		k.skip(needsHead)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(k.cfg.Scheduler.Price)) {
		if cause := whyPriceIsUnused(catalog, name); cause != "" {
			k.report(fmt.Sprintf("scheduler.price.%s charges nothing: %s", name, cause),
				"Correct the name in purser.toml, or define the resource with qmgr.")
		}
	}
}

func whyPriceIsUnused(catalog resource.Catalog, name string) string {
	definition, err := catalog.Lookup(name)
	switch {
	case err != nil:
		return err.Error()
	case !definition.Counted():
		return "jobs do not consume that resource"
	}
	return ""
}
