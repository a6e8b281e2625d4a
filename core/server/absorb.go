package server

import (
	"cmp"
	"net"
	"time"

	"purser/core/dispatch"
	"purser/core/link"
	"purser/core/model"
)

// absorb commits what a report adds to the state.
func (s *server) absorb(a *agent, report link.Report) error {
	view, name := s.store.View(), a.session.Host
	_, err := enrolled(view, a.session.Peer)
	if err := cmp.Or(err, dispatch.Check(report)); err != nil {
		return err
	}
	// A node whose agent has just started is not sound until node_health says so.
	report.Checking = report.Checking || report.Hooks.Version == "" && s.policy.Load().forNodes.Has(model.OnNodeHealth)
	if head := view.Heads.Named(name); head != nil && report.Host == "" {
		report.Host, _, _ = net.SplitHostPort(head.Address)
	}
	news := s.agents.seen.Absorb(view.State, name, report, model.At(time.Now()))
	if news.Suspect {
		s.agents.suspect(name)
	}
	for _, job := range news.Begun {
		s.announceStart(job)
	}
	if len(news.Commands) > 0 {
		if _, err := s.store.CommitReport(news.Commands...); err != nil {
			return err
		}
	}
	if s.agents.record(a, news.Sighting); report.Telemetry != nil && len(s.config.Get().Scheduler.Availability.Measured()) > 0 {
		s.wakeScheduler.Raise()
	}
	s.agents.wake(news.Wake)
	s.waiters.stir()
	return s.confirmBegun(name)
}

func (s *server) confirmBegun(nodes ...string) (err error) {
	if commands := s.agents.seen.Beginnings(s.store.View().State, nodes...); len(commands) > 0 {
		_, err = s.store.Commit(nil, commands...)
	}
	return err
}
