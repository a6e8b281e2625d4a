package server

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store"
)

const (
	// standingWeeks is how far ahead a weekly reservation has windows. They are renewed after half of that.
	standingWeeks = 52
	maxStanding   = 1000
	maxJobNumber  = 1<<47 - 1
)

func (s *server) schedulerSettings(who caller) (api.SchedulerSettings, error) {
	policy := s.config.Get().Scheduler
	if !who.operator {
		policy.Users, policy.Groups, policy.Accounts = nil, nil, nil
	}
	file, err := filepath.Abs(config.File(s.config.Dir()))
	return api.SchedulerSettings{File: file, TOML: policy.Text()}, err
}

func (s *server) importSite(who caller, request *api.Import) (done, error) {
	if !who.manager {
		return done{}, who.refuse("import settings")
	}
	s.configuring.Lock()
	defer s.configuring.Unlock()
	if request.Trial {
		view := s.store.View()
		configure, err := newEditor(view, who).importAll(request)
		if err == nil {
			err = view.CheckConfigure(configure)
		}
		return done{}, err
	}
	s.planning.turn.Lock()
	defer s.planning.turn.Unlock()
	_, err := s.commitFresh(who.key, func(view *store.View) (state.Command, model.Blobs, error) {
		configure, err := newEditor(view, who).importAll(request)
		what := fmt.Sprintf("import %s, %s and %s", model.Plural(len(configure.Queues), "queue"), model.Plural(len(configure.Nodes), "node"), model.Plural(len(configure.Standing), "reservation"))
		return state.Command{Configure: configure, Attribution: who.attribution(what)}, nil, err
	})
	s.agents.dropUnenrolled(s.store.View())
	return done{}, err
}

func (e *editor) importAll(request *api.Import) (*state.Configure, error) {
	for _, change := range request.Changes {
		if err := e.run(&change); err != nil {
			return &e.result, fmt.Errorf("%s %s: %w", change.Kind, model.NameRanges(change.Names), err)
		}
	}
	if request.NextJob > maxJobNumber || len(request.Standing) > maxStanding {
		return &e.result, model.Errorf(model.TooLarge, "the limits are %d for the next job number and %d reservations", maxJobNumber, maxStanding)
	}
	e.result.NextJob = max(e.result.NextJob, request.NextJob)
	for _, standing := range request.Standing {
		if err := e.reserveStanding(standing); err != nil {
			return &e.result, fmt.Errorf("reservation %s: %w", standing.Name, err)
		}
	}
	for _, use := range request.Usage {
		if err := model.CheckText(use.User + use.Group + use.Account + use.Queue + use.QoS); err != nil || use.User == "" || use.CoreSeconds < 0 || use.CoreSeconds > model.MaxCoreSeconds {
			return &e.result, model.Errorf(model.BadValue, "the use of %.80q needs plain names, and from 0 to %g core-seconds", use.User, model.MaxCoreSeconds)
		}
		e.result.Seeds = append(e.result.Seeds, state.Meter{Consumer: use.Consumer, CoreMillis: int64(use.CoreSeconds * 1000)})
	}
	return &e.result, nil
}

func (e *editor) reserveStanding(standing api.Standing) error {
	now, g := time.Now(), standing.Guests
	r := &model.Reservation{ID: standing.Name + ".0.0", Name: standing.Name, Owner: e.who.user, Host: e.who.host, Guests: &g, Weekly: standing.Weekly}
	r.Created = model.Or(model.Reservation{Created: model.At(now)}, e.view.Reservations.Get(r.ID)).Created
	names := slices.Concat(g.Users, g.Groups, g.Accounts, g.Queues, g.QoS)
	if !resource.ValidLabel(r.Name) || len(standing.Nodes) == 0 || slices.Contains(names, "") {
		return model.Errorf(model.BadValue, "it needs a plain name and a node, and no guest's name may be empty")
	}
	for _, name := range names {
		if err := model.CheckText(name); err != nil {
			return err
		}
	}
	if err := r.Weekly.Check(); err != nil {
		return err
	}
	if r.Windows = r.Weekly.Windows(now, standingWeeks); len(r.Weekly) == 0 {
		r.Windows = []model.Window{{Start: min(r.Created, model.At(now)), End: r.Created.Plus(model.Endless)}}
	}
	for _, holding := range standing.Nodes {
		_, node := e.node(holding.Node)
		if node == nil || holding.Cores < 0 || slices.Contains(model.PlotNodes(r.Plots), node.Name) {
			return model.Errorf(model.UnknownNode, "node %q is unknown or named twice, or its cores are negative", holding.Node)
		}
		plot := sched.WholePlot(node)
		plot.Amounts.Cores = cmp.Or(holding.Cores, plot.Amounts.Cores)
		r.Plots, r.Partial = append(r.Plots, plot), r.Partial || holding.Cores > 0
	}
	slices.SortFunc(r.Plots, func(a, b model.Plot) int { return strings.Compare(a.Node, b.Node) })
	e.result.Standing = append(e.result.Standing, r)
	return nil
}

// renewStanding is nil unless a weekly reservation is running out of windows. The state machine cannot make them, because it knows no time zone.
func renewStanding(view *store.View, now model.Time) *state.Configure {
	for r := range view.Reservations.Values() {
		if len(r.Weekly) > 0 && !r.Over() && r.Windows[len(r.Windows)-1].End < now.Plus(standingWeeks/2*model.Week) {
			renewed := *r
			renewed.Windows = r.Weekly.Windows(now.Clock(), standingWeeks)
			return &state.Configure{Read: view.Revisions, Standing: []*model.Reservation{&renewed}}
		}
	}
	return nil
}
