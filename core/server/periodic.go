package server

import (
	"context"
	"time"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
	"purser/lua"
)

// callPeriodic calls each handler when its set loads, and then at its own pace.
func (s *server) callPeriodic(ctx context.Context) {
	var clock lua.Clock
	defer clock.Stop()
	for ctx.Err() == nil {
		advisor := s.advisor()
		next := clock.Tick(advisor.Hooks, model.OnPeriodic, func(number int) {
			err := admit.CallPeriodic(office{s}, advisor, number, model.At(time.Now()))
			if err != nil {
				s.log.Error("what periodic wrote is lost", "place", advisor.Hooks.Handlers[number].Place, "error", err)
			}
		})
		select {
		case <-s.wakePeriodic:
		case <-next:
		case <-ctx.Done():
		}
	}
}

// office is the head as periodic can change it.
type office struct{ s *server }

func (o office) State() *state.State { return o.s.store.View().State }

func (o office) Commit(command state.Command) (state.Result, error) { return o.s.commit(nil, command) }

func (o office) Alter(asker admit.Asker, alteration *api.Alteration) error {
	_, err := o.s.alterAs(asker, state.RequestKey{}, alteration)
	return err
}

func (o office) Change(by string, change *model.Change) error {
	_, err := o.s.change(caller{user: by, host: o.State().Server.Name, manager: true, operator: true, isHook: true}, change)
	return err
}
