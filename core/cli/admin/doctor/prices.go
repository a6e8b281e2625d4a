package doctor

import (
	"fmt"
	"maps"
	"slices"

	"purser/core/config"
	"purser/core/model/resource"
)

// checkPrices checks that each resource with a price exists, and is counted. purser.toml cannot be refused for that,
// because a site may define the resource later. It takes the prices in force, because this host's file may be old.
func (k *checker) checkPrices() {
	if k.loadCluster() != nil {
		return
	}
	settings, err := k.client.Scheduler()
	if err != nil {
		k.skip(needsHead)
		return
	}
	// A head of a newer release may have keys that this one cannot read. The check of versions reports such a head.
	policy, err := config.ReadScheduler(settings.TOML)
	if err != nil || len(policy.Price) == 0 {
		return
	}
	catalog, err := k.client.Resources()
	if err != nil {
		k.skip(needsHead)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(policy.Price)) {
		if cause := whyPriceIsUnused(catalog, name); cause != "" {
			k.report(fmt.Sprintf("scheduler.price.%s charges nothing: %s", name, cause),
				"Correct the name in purser.toml on a head, or define the resource with qmgr.")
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
