package state

import (
	"slices"
	"testing"

	"purser/core/model"
)

func TestAFloodOfMailTakesOnlyItsOwnersRoom(t *testing.T) {
	f := newFixture(t, LatestFormat)
	abort := func(owner string) { f.delete(*f.must(f.newSubmit(owner, 1)).Job) }
	for range MaxOutbox + 3 {
		abort("ann")
	}
	f.reload()
	abort("ann")
	abort("ben")
	flood := slices.Collect(f.Outbox.Of("ann"))
	other := slices.Collect(f.Outbox.Of("ben"))
	if len(flood) != MaxOutbox+1 || flood[MaxOutbox].Omitted != 4 || len(other) != 1 || other[0].Omitted != 0 {
		t.Fatalf("ann has %d messages, the last of them %+v, and ben has %v", len(flood), flood[len(flood)-1], other)
	}
	f.must(&MailSent{User: "ben", Numbers: []int64{other[0].Number, flood[0].Number}})
	users := slices.Collect(f.Outbox.Users())
	if !slices.Equal(users, []string{"ann"}) || f.Outbox.Get("ann", flood[0].Number) == nil {
		t.Errorf("%v have mail", users)
	}
}

func TestOnlyARunThatBeganIsSaidToHaveBegun(t *testing.T) {
	f := newFixture(t, LatestFormat)
	submit := f.newSubmit("ann", 1)
	submit.Spec.MailPoints = "b"
	job := *f.must(submit).Job
	f.start(job)
	f.end(job, model.Outcome{Cause: model.Postponed})
	f.clock = f.clock.Plus(100)
	f.must(&Tick{})
	f.start(job)
	f.reload()
	f.end(job, model.Outcome{Cause: model.Exited})
	messages := slices.Collect(f.Outbox.Of("ann"))
	if len(messages) != 1 || messages[0].Tentative || messages[0].Job.Runs != 2 {
		t.Errorf("the messages are %+v", messages)
	}
}
