package state

import (
	"slices"
	"testing"

	"purser/core/model"
)

func TestAFloodOfMailTakesOnlyItsOwnersRoom(t *testing.T) {
	b := newBench(t)
	abort := func(owner string) {
		job := b.submit(owner, 1, model.Options{Queue: "batch"})
		b.do(Command{Control: &Control{Action: Delete, Jobs: []model.JobID{job}, User: "root", Operator: true}})
	}
	for range MaxLetters + 3 {
		abort("ann")
	}
	b.reload()
	abort("ann")
	abort("ben")
	flood, other := slices.Collect(b.Outbox.Of("ann")), slices.Collect(b.Outbox.Of("ben"))
	if len(flood) != MaxLetters+1 || flood[MaxLetters].Omitted != 4 || len(other) != 1 || other[0].Omitted != 0 {
		t.Fatalf("ann has %d letters, the last of them %+v, and ben has %v", len(flood), flood[len(flood)-1], other)
	}
	b.do(Command{Mailed: &Mailed{User: "ben", Numbers: []int64{other[0].Number, flood[0].Number}}})
	users := slices.Collect(b.Outbox.Users())
	if !slices.Equal(users, []string{"ann"}) || b.Outbox.Get("ann", flood[0].Number) == nil {
		t.Errorf("%v have mail", users)
	}
}

func TestOnlyARunThatBeganIsSaidToHaveBegun(t *testing.T) {
	b := newBench(t)
	job := b.submit("ann", 1, model.Options{Queue: "batch", MailPoints: "b"})
	b.start(job)
	b.end(job, model.Outcome{Cause: model.Postponed})
	b.seconds += 100
	b.do(Command{Tick: &Tick{}})
	b.start(job)
	b.reload()
	b.end(job, model.Outcome{Cause: model.Exited})
	letters := slices.Collect(b.Outbox.Of("ann"))
	if len(letters) != 1 || letters[0].Tentative || letters[0].Job.Runs != 2 {
		t.Errorf("the letters are %+v", letters)
	}
}
