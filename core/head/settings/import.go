package settings

import (
	"fmt"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
)

const (
	// maxStanding bounds the standing reservations of one import.
	maxStanding = 1000
	// maxJobNumber is the highest job number that an import may go on from.
	maxJobNumber = 1<<47 - 1
)

// Import adds all that purser import has read from another batch system.
func (e *Editor) Import(req *api.Import) error {
	for _, change := range req.Changes {
		if err := e.Apply(&change); err != nil {
			return fmt.Errorf("%s %s: %w", change.Kind, model.NameRanges(change.Names), err)
		}
	}
	if req.NextJob > maxJobNumber || len(req.Standing) > maxStanding {
		return model.Errorf(model.TooLarge,
			"an import may set the next job number to at most %d, and make at most %d reservations",
			maxJobNumber, maxStanding)
	}
	e.result.NextJob = max(e.result.NextJob, req.NextJob)
	for _, standing := range req.Standing {
		if err := e.addStanding(standing); err != nil {
			return fmt.Errorf("reservation %s: %w", standing.Name, err)
		}
	}
	for _, usage := range req.Usage {
		badText := model.CheckText(usage.User + usage.Group + usage.Account + usage.Queue + usage.QoS)
		if badText != nil || usage.User == "" || usage.CoreSeconds < 0 || usage.CoreSeconds > model.MaxCoreSeconds {
			return model.Errorf(model.BadValue,
				"the usage of %.80q must have valid names, and be from 0 to %g core-seconds",
				usage.User, model.MaxCoreSeconds)
		}
		meter := state.Meter{FairShareKey: usage.FairShareKey(), CoreMillis: int64(usage.CoreSeconds * 1000)}
		e.result.ImportedUsage = append(e.result.ImportedUsage, meter)
	}
	return nil
}
