package mail

import (
	"errors"
	"testing"

	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// fakeStore is a store with one view and an empty outbox.
type fakeStore struct{ view *raftlog.View }

func (s fakeStore) View() *raftlog.View { return s.view }

func (fakeStore) Commit(model.Blobs, ...state.Command) ([]state.Result, error) {
	return nil, errors.New("mail from memory commits nothing")
}

// newTestSender returns a Sender whose state has no jobs, and for which scripts run while *running is true.
func newTestSender(t *testing.T, running *bool) *Sender {
	t.Helper()
	view := &raftlog.View{State: state.New()}
	if err := view.Apply(state.Command{Op: &state.Init{Cluster: "test", Name: "head"}}).Failure(); err != nil {
		t.Fatal(err)
	}
	return NewSender(Deps{Store: fakeStore{view}, ScriptIsRunning: func(*model.Job) bool { return *running }})
}

func newTestMail(seq int64, event model.MailEvent) *model.Mail {
	job := &model.Job{ID: model.PlainID(seq), Spec: &model.Spec{Owner: "ann"}}
	return &model.Mail{Event: event, Job: job, Tentative: event == model.MailBegun}
}

func TestMailAboutAStartWaitsForTheScript(t *testing.T) {
	s := newTestSender(t, new(false))
	began := newTestMail(1, model.MailBegun)
	s.Enqueue([]*model.Mail{began})
	if len(s.memory.ready) != 0 {
		t.Fatal("it was ready before the script ran")
	}
	s.ScriptStarted(began.Job.Run())
	s.ScriptStarted(began.Job.Run())
	ended := newTestMail(1, model.MailEnded)
	s.Enqueue([]*model.Mail{ended})
	if len(s.memory.ready) != 2 || <-s.memory.ready != began || <-s.memory.ready != ended {
		t.Error("the start and the end were not each ready once, in that order")
	}
}

func TestMailAboutAStartIsDiscardedIfTheScriptNeverRan(t *testing.T) {
	for _, running := range []bool{false, true} {
		s := newTestSender(t, &running)
		s.Enqueue([]*model.Mail{newTestMail(1, model.MailBegun)})
		s.resolveTentative()
		if len(s.memory.tentative) != 0 || (len(s.memory.ready) == 1) != running {
			t.Errorf("with running %v, %d are tentative and %d ready",
				running, len(s.memory.tentative), len(s.memory.ready))
		}
	}
}

func TestAFullQueueDropsMailAndDoesNotBlock(t *testing.T) {
	s := newTestSender(t, new(false))
	for seq := range int64(maxInMemory + 1) {
		s.Enqueue([]*model.Mail{newTestMail(seq, model.MailBegun), newTestMail(seq, model.MailEnded)})
	}
	if dropped := s.memory.dropped.Load(); dropped != 2 {
		t.Errorf("%d were dropped", dropped)
	}
}

func TestEachMailFromMemoryHasItsOwnMessageID(t *testing.T) {
	view := newTestSender(t, new(false)).Store.View()
	first := newMessage(newTestMail(1, model.MailEnded), view.State, "")
	second := newMessage(newTestMail(2, model.MailEnded), view.State, "")
	if first.id == second.id {
		t.Errorf("both have %s", first.id)
	}
}
