package httpapi

import (
	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/head/dashboard"
	"purser/core/state"
)

// routes returns the API's routes by method and path. The Frontend serves the metrics by itself.
func (s *Server) routes() map[string]route {
	return map[string]route{
		// Submitting and changing jobs.
		"POST /v1/jobs":         write(s.submit),
		"POST /v1/jobs/batch":   write(s.submitBatch),
		"POST /v1/jobs/alter":   write(s.alter),
		"POST /v1/jobs/delete":  write(s.control(state.Delete)),
		"POST /v1/jobs/hold":    write(s.control(state.Hold)),
		"POST /v1/jobs/release": write(s.control(state.Release)),
		"POST /v1/jobs/signal":  write(s.control(state.Signal)),
		"POST /v1/jobs/suspend": write(s.control(state.Suspend)),
		"POST /v1/jobs/resume":  write(s.control(state.Resume)),
		"POST /v1/jobs/rerun":   write(s.control(state.Rerun)),
		"POST /v1/jobs/retry":   write(s.retry),
		"POST /v1/jobs/message": write(s.control(state.Message)),
		"POST /v1/jobs/run":     write(s.runJob),
		"POST /v1/jobs/order":   write(s.orderJobs),

		// Reading jobs.
		"GET /v1/jobs":        stream[api.JobQuery, api.JobLine](serving.Reading, s.listJobs),
		"POST /v1/jobs/list":  stream[api.JobQuery, api.JobLine](serving.Reading, s.listJobs),
		"GET /v1/jobs/search": withQuery(s.searchJobs),
		"GET /v1/jobs/failed": read(s.listFailedJobs),
		"POST /v1/jobs/wait":  withBody(serving.Waiting, s.waitForJob),
		"GET /v1/events":      stream[api.EventQuery, api.JobEvent](serving.Waiting, s.streamEvents),
		"POST /v1/report":     withBody(serving.Reading, s.usageReport),

		// The scheduler.
		"POST /v1/why":                 withBody(serving.Reading, s.why),
		"POST /v1/openings":            withBody(serving.Reading, s.availability),
		"GET /v1/fairshare":            read(s.fairShare),
		"GET /v1/scheduler":            read(s.schedulerSettings),
		"GET /v1/timeline":             withQuery(s.timeline),
		"GET /v1/trends":               withQuery(s.trends),
		"GET /v1/reservations":         read(s.listReservations),
		"POST /v1/reservations":        write(s.reserve),
		"POST /v1/reservations/delete": write(s.unreserve),

		// Budgets.
		"GET /v1/budgets":           withQuery(s.listBalances),
		"GET /v1/budgets/statement": withQuery(s.budgetStatement),
		"POST /v1/budgets/grant":    write(s.grantCredits),
		"POST /v1/budgets/transfer": write(s.transferCredits),
		"POST /v1/budgets/revoke":   write(s.revokeGrant),
		"POST /v1/budgets/refund":   write(s.refundJob),

		// The cluster and its settings.
		"GET /v1/cluster":       read(s.cluster),
		"GET /v1/overview":      read(s.overview),
		"GET /v1/server":        read(s.serverStatus),
		"GET /v1/queues":        read(s.listQueues),
		"GET /v1/nodes":         withQuery(s.listNodes),
		"GET /v1/nodes/map":     read(s.nodeMap),
		"GET /v1/resources":     read(s.listResources),
		"GET /v1/changes":       read(s.listChanges),
		"POST /v1/settings":     write(s.changeSettings),
		"POST /v1/import":       write(s.importSettings),
		"POST /v1/import/runs":  write(s.importRuns),
		"POST /v1/nodes/reboot": write(s.reboot),
		"POST /v1/config/diff":  withBody(serving.Reading, s.diffDump),
		"POST /v1/config/apply": write(s.applyDump),

		// Bans.
		"GET /v1/bans":       read(s.listBans),
		"POST /v1/bans":      write(s.ban),
		"POST /v1/bans/lift": write(s.liftBan),

		// The policy that the heads share.
		"GET /v1/policy":           read(s.policyStatus),
		"GET /v1/policy/files":     read(s.policyFiles),
		"POST /v1/policy/files":    write(s.publishPolicy),
		"POST /v1/policy/rollback": write(s.rollBackPolicy),

		// Hooks.
		"GET /v1/hooks":         read(s.listHooks),
		"POST /v1/hooks/test":   write(s.testHooks),
		"POST /v1/hooks/replay": write(s.replayHooks),
		"GET /v1/hooks/store":   read(s.listHookStore),
		"POST /v1/hooks/store":  write(s.writeHookStore),

		// What hooks on a node ask of the head.
		"POST /v1/hooks/node/store":  withBody(serving.Reading, s.readStoreForNode),
		"POST /v1/hooks/node/script": withBody(serving.Reading, s.readScriptForNode),
		"POST /v1/hooks/node/drain":  write(s.drainForNode),

		// Hosts and heads.
		"GET /v1/tokens":         read(s.listJoinTokens),
		"POST /v1/tokens":        write(s.makeJoinToken),
		"POST /v1/tokens/revoke": write(s.revokeJoinToken),
		"POST /v1/hosts":         write(s.enrolOnHead),
		"GET /v1/heads":          read(s.listHeads),
		"POST /v1/heads/remove":  write(s.removeHead),

		// The certificate authority.
		"GET /v1/heads/authority": read(s.describeAuthority),
		"POST /v1/heads/rotate":   write(s.rotateAuthority),

		// Administration.
		"GET /v1/audit":        read(s.audit),
		"GET /v1/backup":       {class: serving.Waiting, handle: s.backup},
		"POST /v1/profile":     withBody(serving.Waiting, s.profile),
		"POST /v1/server/stop": write(s.stopServer),

		// The web.
		"GET /v1/openapi.json":        {class: serving.Reading, handle: serveOpenAPI},
		"GET /v1/me":                  read(s.whoAmI),
		"GET /v1/web":                 read(s.webAddress),
		"POST /v1/web/link":           write(s.signInLink),
		"POST /v1/web/session":        forSignIn(write(s.signIn)),
		"GET /v1/user-tokens":         read(s.listUserTokens),
		"POST /v1/user-tokens":        write(s.makeUserToken),
		"POST /v1/user-tokens/revoke": write(s.revokeUserToken),
	}
}

func serveOpenAPI(_ caller, r serving.Request) error {
	r.Writer.Header().Set("Content-Type", "application/json")
	// This fails only if the client has gone.
	_, _ = r.Writer.Write(dashboard.OpenAPI)
	return nil
}
