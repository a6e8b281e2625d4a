package failures

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"purser/core/model"
	"purser/core/state"
)

// workload is several users' jobs, which all wait from the beginning. The users take turns at the free slots.
type workload struct {
	nodes, slots, users, jobsPerUser int
	// runSeconds is the least time that a job takes to succeed, and half of the most. failMillis is the time to fail.
	runSeconds, failMillis int64
	// fails decides the fate of a run.
	fails func(attempt) bool
}

// attempt is a run that is about to start.
type attempt struct {
	// index counts the owner's jobs, and seconds the time since the first start.
	index   int
	seconds int64
	node    string
	random  *rand.Rand
}

// simulation runs a workload on a fixture.
type simulation struct {
	*fixture
	workload
	random  *rand.Rand
	began   model.Time
	waiting [][]model.JobID
	// turn is the user who is offered the next slot.
	turn     int
	running  []plannedEnd
	busy     map[string]int
	failures int
}

type plannedEnd struct {
	job     model.JobID
	node    string
	at      model.Time
	outcome model.Outcome
}

// run runs the whole workload. It returns the nodes that are then drained, and how many jobs have failed.
func (w workload) run(t *testing.T, seed uint64) (drained []string, failures int) {
	s := &simulation{fixture: newFixture(t, w.nodes), workload: w, busy: map[string]int{}}
	s.random = rand.New(rand.NewPCG(seed, 0))
	s.began = s.Now
	s.waiting = make([][]model.JobID, w.users)
	for user := range w.users {
		for range w.jobsPerUser {
			s.waiting[user] = append(s.waiting[user], s.submit(fmt.Sprint("user", user)))
		}
	}
	nextReview := s.Now
	for s.fillSlots() {
		if len(s.running) > 0 && s.running[0].at < nextReview {
			s.endNext()
			continue
		}
		s.Now = max(s.Now, nextReview)
		nextReview = s.Now.Plus(2)
		for _, suspicion := range s.detector.Review(s.Cluster).Suspicions {
			s.must(&state.SetSuspicion{Suspicion: suspicion})
		}
	}
	for node := range s.Nodes.Values() {
		if node.Offline {
			drained = append(drained, node.Name)
		}
	}
	return drained, s.failures
}

// fillSlots starts all the jobs that can start. It returns false once every job has ended.
func (s *simulation) fillSlots() bool {
	for refused := 0; refused < s.users; s.turn = (s.turn + 1) % s.users {
		refused++
		if len(s.waiting[s.turn]) > 0 && s.startNext() {
			refused = 0
		}
	}
	return len(s.running) > 0 || slices.ContainsFunc(s.waiting, func(jobs []model.JobID) bool { return len(jobs) > 0 })
}

// startNext starts the next job of the user whose turn it is, if some node takes it.
func (s *simulation) startNext() bool {
	job := s.waiting[s.turn][0]
	node := s.chooseNode(s.Jobs.Get(job).Spec.LikeJobs())
	if node == "" {
		return false
	}
	index := s.jobsPerUser - len(s.waiting[s.turn])
	s.waiting[s.turn] = s.waiting[s.turn][1:]
	s.busy[node]++
	s.start(job, node)
	millis := s.runSeconds*1000 + s.random.Int64N(s.runSeconds*1000)
	end := plannedEnd{job: job, node: node, at: s.Now + model.Time(millis), outcome: success}
	if s.fails(attempt{index: index, seconds: int64(s.Now-s.began) / 1000, node: node, random: s.random}) {
		s.failures++
		end.at = s.Now + model.Time(s.failMillis)
		end.outcome = failure
	}
	s.running = append(s.running, end)
	slices.SortStableFunc(s.running, func(a, b plannedEnd) int { return int(a.at - b.at) })
	return true
}

// chooseNode returns the node that the scheduler would give some like jobs, or "".
func (s *simulation) chooseNode(jobs model.LikeJobs) (chosen string) {
	for name, node := range s.Nodes.All() {
		suspicion := s.suspicion(name)
		switch {
		case node.Offline || s.busy[name] == s.slots || suspicion.AvoidanceOf(jobs) != nil:
		case !suspicion.TriedLast:
			return name
		default:
			chosen = name
		}
	}
	return chosen
}

func (s *simulation) endNext() {
	next := s.running[0]
	s.running = s.running[1:]
	s.busy[next.node]--
	s.Now = max(s.Now, next.at)
	s.end(next.job, next.outcome)
}

func outage(from, to int64) func(attempt) bool {
	return func(a attempt) bool { return a.seconds >= from && a.seconds < to }
}

func TestFailuresThatAreNoNodesFaultDrainNothing(t *testing.T) {
	for name, fails := range map[string]func(attempt) bool{
		"by chance":             func(a attempt) bool { return a.random.IntN(3) == 0 },
		"ranges of bad subjobs": func(a attempt) bool { return a.index/10%4 == 3 },
		"a short outage":        outage(200, 220),
		"a long outage":         outage(200, 1200),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(3) {
				for _, failMillis := range []int64{200, 20_000} {
					w := workload{
						nodes: 8, slots: 2, users: 3, jobsPerUser: 45,
						runSeconds: 120, failMillis: failMillis, fails: fails,
					}
					if drained, _ := w.run(t, seed); drained != nil {
						t.Errorf("seed %d, failures after %d ms: %v is drained", seed, failMillis, drained)
					}
				}
			}
		})
	}
}

func TestABrokenNodeIsDrainedAfterAFewJobsOfAWorkload(t *testing.T) {
	t.Parallel()
	// A node that breaks later has jobs, which go on to succeed.
	for _, breaksAt := range []int64{0, 100} {
		for seed := range uint64(3) {
			fails := func(a attempt) bool { return a.node == "n2" && a.seconds >= breaksAt }
			w := workload{nodes: 2, slots: 4, users: 2, jobsPerUser: 60, runSeconds: 30, failMillis: 200, fails: fails}
			drained, failures := w.run(t, seed)
			if !slices.Equal(drained, []string{"n2"}) || failures > 15 {
				t.Errorf("seed %d, broken at %d s: %v is drained after %d jobs", seed, breaksAt, drained, failures)
			}
		}
	}
}
