package sandbox

import (
	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
)

// publishFiles makes the sandbox's files its policy. The heads of a cluster that exists already keep the policy in
// their state, whatever files they are started with.
func (s *sandbox) publishFiles() error {
	settings, err := config.Load(config.SandboxFiles(s.Dir)...)
	if err != nil {
		return err
	}
	hooks, err := config.ReadSharedHooks(config.HooksDir(s.path("etc")))
	if err != nil {
		return err
	}
	policy := api.SitePolicy{Dialect: settings.Dialect, Scheduler: settings.Scheduler.Text(), Hooks: hooks.Hooks()}
	_, err = s.client(startTimeout).PublishPolicy(policy)
	if model.HasCode(err, model.Unsupported) {
		// The cluster has no policy yet, so the heads follow the files.
		return nil
	}
	return err
}
