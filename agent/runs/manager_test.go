package runs

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"purser/agent/supervisor"
	"purser/core/model"
	"purser/core/platform/users"
	"purser/core/protocol"
)

// fakeHost is a Host that keeps its records in memory. The tests run under synctest, whose clock it reads.
// tests/simulation tries the same Manager against crashes and lost messages.
type fakeHost struct {
	mu          sync.Mutex
	records     map[model.RunID]Record
	supervisors map[model.RunID]*fakeSupervisor
	// owner is the user of the next run.
	owner                 string
	prepareErr, createErr error
	cleaned               []model.RunID
}

func (*fakeHost) Now() time.Time                          { return time.Now() }
func (*fakeHost) Go(f func())                             { go f() }
func (*fakeHost) Configure(protocol.DesiredState)         {}
func (*fakeHost) Observe(protocol.RunReport)              {}
func (*fakeHost) RequestReport(Urgency)                   {}
func (*fakeHost) SavePosition(protocol.LogPosition) error { return nil }
func (*fakeHost) AppendRecord(model.RunID, Record) error  { return nil }
func (*fakeHost) RemoveRun(model.RunID) error             { return nil }
func (*fakeHost) Attach(Record) (Supervisor, error)       { return nil, io.EOF }

func (h *fakeHost) CreateRecord(record Record) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.records[record.Run] = record
	return h.createErr
}

func (h *fakeHost) ReadRecord(run model.RunID) (Record, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	record, ok := h.records[run]
	if !ok {
		return record, fs.ErrNotExist
	}
	return record, nil
}

func (h *fakeHost) Prepare(run protocol.DesiredRun, _ protocol.DesiredState, record *Record) (Supervisor, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	record.Account = &users.Account{Name: h.owner}
	h.supervisors[run.Run] = &fakeSupervisor{reports: make(chan protocol.RunReport)}
	return h.supervisors[run.Run], h.prepareErr
}

func (h *fakeHost) CleanUpOrphan(record Record, _ bool) ([]string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cleaned = append(h.cleaned, record.Run)
	return nil, nil
}

// fakeSupervisor notes the calls that it gets. It has gone once its channel is closed.
type fakeSupervisor struct {
	reports chan protocol.RunReport
	calls   []string
}

func (s *fakeSupervisor) Start() error {
	s.calls = append(s.calls, "start")
	return nil
}

func (s *fakeSupervisor) Control(protocol.RunControl) { s.calls = append(s.calls, "control") }
func (s *fakeSupervisor) Release()                    { s.calls = append(s.calls, "release") }
func (s *fakeSupervisor) Close()                      { s.calls = append(s.calls, "close") }

func (s *fakeSupervisor) Receive() (protocol.RunReport, error) {
	report, ok := <-s.reports
	if !ok {
		return report, io.EOF
	}
	return report, nil
}

// fixture is a Manager on a fakeHost. Its methods return once the Manager has nothing left to do.
type fixture struct {
	t       *testing.T
	host    *fakeHost
	manager *Manager
}

// withManager runs a test on a node whose boot id is "now", and which has some records from an earlier agent.
func withManager(t *testing.T, records []Record, test func(f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		host := &fakeHost{records: map[model.RunID]Record{}, supervisors: map[model.RunID]*fakeSupervisor{}}
		for _, record := range records {
			host.records[record.Run] = record
		}
		manager := NewManager(host, slog.New(slog.DiscardHandler), "now", protocol.LogPosition{}, records)
		synctest.Wait()
		test(&fixture{t, host, manager})
	})
}

func (f *fixture) reconcile(desired protocol.DesiredState) {
	f.t.Helper()
	if err := f.manager.Reconcile(desired); err != nil {
		f.t.Fatal(err)
	}
	synctest.Wait()
}

func (f *fixture) report(report protocol.RunReport) {
	f.host.supervisors[report.Run].reports <- report
	synctest.Wait()
}

// expectCauses checks the cause with which each run has ended, in the order of their ids.
func (f *fixture) expectCauses(want ...model.Cause) {
	f.t.Helper()
	reports, _ := f.manager.Status()
	var got []model.Cause
	for _, report := range reports {
		got = append(got, model.WithDefault(model.Outcome{}, report.Outcome).Cause)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("the causes are %q, want %q", got, want)
	}
}

func (f *fixture) expectCalls(seq int64, want ...string) {
	f.t.Helper()
	if got := f.host.supervisors[runID(seq)].calls; !slices.Equal(got, want) {
		f.t.Errorf("the supervisor got %q, want %q", got, want)
	}
}

func TestRunIsRecordedWithoutItsSecretAndFollowedToItsEnd(t *testing.T) {
	withManager(t, nil, func(f *fixture) {
		run := launchOn(1, 0)
		run.Launch.Secret = "secret"
		f.reconcile(desiredAt(1, run))
		record := f.host.records[run.Run]
		if record.Launch.Secret != "" || run.Launch.Secret == "" || record.Boot != "now" || record.Position.Index != 1 {
			f.t.Errorf("the record is %+v", record)
		}
		run.Stop = true
		f.reconcile(desiredAt(2, run))
		f.report(protocol.RunReport{Run: run.Run, Outcome: &model.Outcome{Cause: model.Stopped}})
		f.expectCalls(1, "start", "control", "release")
		f.expectCauses(model.Stopped)
		f.reconcile(desiredAt(3))
		f.expectCauses()
		if left := f.manager.Launched(); len(left) > 0 {
			f.t.Errorf("%v is left", left)
		}
	})
}

func TestLaunchThatFailsNeverStartsTheSupervisor(t *testing.T) {
	withManager(t, nil, func(f *fixture) {
		damaged := launchOn(1, 0)
		damaged.Launch.Spec.Script = model.HashOf([]byte("script"))
		desired := desiredAt(1, damaged)
		desired.Blobs = model.Blobs{damaged.Launch.Spec.Script: []byte("scrapt")}
		f.reconcile(desired)
		f.host.createErr = errors.New("the disk is full")
		f.reconcile(desiredAt(1, launchOn(2, 0)))
		f.host.prepareErr = errors.New("no such user")
		f.reconcile(desiredAt(1, launchOn(3, 0)))
		f.expectCauses(model.BadLaunch, model.NodeFault, model.Postponed)
		f.expectCalls(2, "release")
	})
}

func TestRunWhoseSupervisorAndRecordAreGoneIsLost(t *testing.T) {
	withManager(t, nil, func(f *fixture) {
		f.reconcile(desiredAt(1, launchOn(1, 0)))
		clear(f.host.records)
		close(f.host.supervisors[runID(1)].reports)
		synctest.Wait()
		f.expectCalls(1, "start", "close")
		f.expectCauses(model.Lost)
	})
}

func TestRecoveredRunsWithoutSupervisors(t *testing.T) {
	records := []Record{
		{Run: runID(1), Boot: "before", Outcome: &model.Outcome{Cause: model.Exited}},
		{Run: runID(2), Boot: "before"},
		{Run: runID(3), Boot: "now"},
		{Run: runID(4), Boot: "now", Begun: true},
	}
	withManager(t, records, func(f *fixture) {
		f.expectCauses(model.Exited, model.Lost, model.Postponed, model.Lost)
		if len(f.host.cleaned) != 3 || slices.Contains(f.host.cleaned, runID(1)) {
			f.t.Errorf("%v were cleaned up", f.host.cleaned)
		}
	})
}

func TestPrologueFailuresOfSeveralUsersDrainTheNodeForAWhile(t *testing.T) {
	withManager(t, nil, func(f *fixture) {
		var seq int64
		putOff := func(owner string) {
			seq++
			f.host.owner = owner
			f.reconcile(desiredAt(uint64(seq), launchOn(seq, 0)))
			f.report(protocol.RunReport{Run: runID(seq), Outcome: &model.Outcome{Cause: supervisor.RetryLater}})
			f.expectCauses(model.Postponed)
		}
		expectDrained := func(when string, want bool) {
			if _, healthError := f.manager.Status(); (healthError != "") != want {
				f.t.Errorf("%s: the health error is %q", when, healthError)
			}
		}
		for range 2 * maxPrologueFailures {
			putOff("ann")
		}
		expectDrained("after one user's failures", false)
		putOff("ben")
		expectDrained("after a second user's", true)
		time.Sleep(backoffTime + time.Second)
		expectDrained("later", false)
	})
}
