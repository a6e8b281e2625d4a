package members

import (
	"fmt"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
)

// PolicyStatus is the part of a head's Status that is about the cluster's policy.
type PolicyStatus struct {
	Files api.PolicyFiles
	// Problem is why the policy is not in force on the head, or nil.
	Problem *model.Error
}

// PolicyFiles says, for each head that is up, how its files compare with the cluster's policy.
func (p *Peers) PolicyFiles() []api.PolicyFiles {
	list := []api.PolicyFiles{}
	for _, head := range p.List().Heads {
		status := p.LastStatus(head.ID)
		files := status.PolicyFiles
		if head.ID == p.Store.ID {
			files = p.PolicyStatus().Files
		} else if !status.IsUp() {
			continue
		}
		files.Head = head.Name
		list = append(list, files)
	}
	return list
}

func (p *Peers) policyDigest() api.PolicyDigest {
	if p.Store.View().SitePolicy() != nil {
		return newHostDigest(p.Config.Get())
	}
	return newPolicyDigest(p.Config.Get(), p.HooksVersion())
}

// newHostDigest sums up what should be the same on every head, and is not shared: the limits and the time zone.
func newHostDigest(cfg *config.Config) api.PolicyDigest {
	offset := func(month time.Month) string {
		return time.Date(time.Now().Year(), month, 1, 0, 0, 0, 0, time.Local).Format("-0700")
	}
	return api.PolicyDigest{
		Limits: string(model.HashOf(fmt.Append(nil, cfg.Limits))[:12]),
		Zone:   offset(time.January) + "/" + offset(time.July),
	}
}

// newPolicyDigest adds the settings and the hooks, for a cluster in which each head follows its own files.
func newPolicyDigest(cfg *config.Config, hooksVersion string) api.PolicyDigest {
	digest := newHostDigest(cfg)
	digest.Settings = string(model.HashOf(fmt.Append(nil, cfg.Dialect, cfg.Limits, cfg.Scheduler.Text()))[:12])
	digest.Hooks = hooksVersion
	return digest
}
