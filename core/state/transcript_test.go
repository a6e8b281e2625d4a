package state_test

import (
	"fmt"
	"iter"
	"slices"
	"testing"

	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/state"
	"purser/tests/datadriven"
	"purser/tests/statetest"
)

// TestTranscripts runs the files in testdata/transcripts. Package datadriven describes their form.
//
// Most commands apply one operation (see transcript_operations_test.go), and print its result and all that it changed.
// The others are in cluster.run. After each operation the state is audited, and compared with one that was loaded from
// a snapshot.
func TestTranscripts(t *testing.T) {
	datadriven.Run(t, "testdata/transcripts/*.txt", func(t *testing.T) datadriven.Handler {
		return newCluster(t).run
	})
}

// startOfDay is when each transcript begins. Times are printed as offsets from it.
const startOfDay model.Time = 1_704_067_200_000

// cluster is a state, with what the leader and the nodes would know besides.
type cluster struct {
	t     *testing.T
	state *state.State
	now   model.Time
	// format is the one in which commands are written.
	format int
	// backup is the snapshot that the command restore loads.
	backup string
	// launches has every run that was ever started, as its nodes would report it after a restore.
	launches map[model.RunID]state.ReportedRun
}

func newCluster(t *testing.T) *cluster {
	return &cluster{t: t, state: state.New(), now: startOfDay, launches: map[model.RunID]state.ReportedRun{}}
}

// run runs one command of a transcript.
func (c *cluster) run(cmd *datadriven.Command) []string {
	switch cmd.Name {
	case "init": // init [format=2] creates the queue batch, and the nodes n1 and n2 with 4 cores and 1 GPU each.
		c.init(int(cmd.Int("format", state.LatestFormat)))
		return nil
	case "upgrade": // upgrade writes all later commands in the latest format.
		c.format = state.LatestFormat
		return nil
	case "advance": // advance DURATION moves the leader's clock.
		c.now = c.now.Plus(cmd.Seconds(cmd.Args[0]))
		return nil
	case "backup": // backup takes the snapshot that restore loads.
		c.backup = snapshot(c.state, c.state.PackedRecords())
		return nil
	case "free": // free prints what each node can still grant.
		return describeFree(c.state)
	case "holds": // holds JOB prints who holds a job.
		return describeHolds(c.state.Find(jobID(cmd, cmd.Args[0])))
	case "balance": // balance ACCOUNT prints the balance of a budget.
		return describeBalance(c.state, cmd.Args[0], c.now)
	case "prices": // prices prints what the runs so far have cost.
		return describePrices(c.state, c.now)
	case "timer": // timer prints when a Tick is next due.
		return []string{"next tick: " + describeTime(c.state.NextTimer())}
	case "restore":
		// The operation follows, and prints what it changes in the backup.
		c.state = statetest.Load(c.t, c.backup)
	}
	command, err := c.prepare(cmd)
	if err != nil {
		return []string{"not written: " + err.Error()}
	}
	before := c.state.Clone()
	result := c.applyAndCheck(cmd, command)
	return describeChange(before, c.state, result)
}

func (c *cluster) init(format int) {
	c.format = format
	hardware := model.Hardware{Cores: 4, GPUs: 1}
	for _, op := range []state.Operation{
		&state.Init{Cluster: "test", Name: "head"},
		&state.Configure{NextJob: 1},
		&state.Enrol{Name: "n1", OnHead: true},
		&state.Enrol{Name: "n2", OnHead: true},
		&state.RegisterNode{Node: "n1", Boot: "first", Hardware: hardware},
		&state.RegisterNode{Node: "n2", Boot: "first", Hardware: hardware},
	} {
		if result := c.apply(state.Command{Op: op, At: c.now, Format: format}); result.Err != nil {
			c.t.Fatal(result.Err)
		}
	}
}

// prepare builds a command, and returns it as a head reads it from the log. Any command may have key=KEY.
func (c *cluster) prepare(cmd *datadriven.Command) (state.Command, error) {
	build := operations[cmd.Name]
	if build == nil {
		c.t.Fatalf("there is no command %q", cmd.Name)
	}
	command := state.Command{Op: build(c, cmd), At: c.now}
	if key := cmd.Option("key", ""); key != "" {
		command.Key = state.RequestKey{User: cmd.Option("user", "ann"), Key: key}
	}
	if c.format < state.LatestFormat {
		var err error
		command, err = state.CommandForFormat(command, c.format)
		if err != nil {
			return command, err
		}
	}
	var read state.Command
	if err := json.UnmarshalKnown([]byte(statetest.JSON(command)), &read); err != nil {
		c.t.Fatalf("%s: %v", cmd, err)
	}
	read.Format = c.format
	return read, nil
}

// apply applies a command, and remembers the run that it starts.
func (c *cluster) apply(command state.Command) state.Result {
	result := c.state.Apply(command)
	if start := state.OpOf[state.Start](command); start != nil && result.Err == nil {
		job := c.state.Jobs.Get(start.Job)
		run := state.ReportedRun{Run: job.Run(), Spec: job.Spec, NodeResources: job.NodeResources, Started: job.Started}
		c.launches[job.Run()] = run
	}
	return result
}

// applyAndCheck is apply with the checks that must pass after every command.
func (c *cluster) applyAndCheck(cmd *datadriven.Command, command state.Command) state.Result {
	before := statetest.Dump(c.state)
	earlierView := c.state.Clone()
	follower := reload(c.t, c.state)
	result := c.apply(command)
	follower.Apply(command)

	after := statetest.Dump(c.state)
	if findings := slices.Concat(c.state.Audit(), follower.Audit()); len(findings) > 0 {
		c.t.Fatalf("after %s: %q", cmd, findings)
	}
	if statetest.Dump(earlierView) != before {
		c.t.Fatalf("%s changed an earlier view", cmd)
	}
	if result.Err != nil && earlierView.FormatLevel() == c.state.FormatLevel() && after != before {
		c.t.Fatalf("%s was refused, and changed the state", cmd)
	}
	if difference := firstDifference(c.state, follower); difference != "" {
		c.t.Fatalf("%s gives another state after a snapshot: %s", cmd, difference)
	}
	if difference := firstDifference(c.state, reload(c.t, c.state)); difference != "" {
		c.t.Fatalf("after %s, a snapshot loads as another state: %s", cmd, difference)
	}
	return result
}

// snapshot encodes a state's records in the format of its level.
func snapshot(s *state.State, records iter.Seq[state.Record]) string {
	var written []state.Record
	for record := range records {
		if s.FormatLevel() < state.LatestFormat {
			record = state.RecordForFormat(record, s.FormatLevel())
		}
		written = append(written, record)
	}
	return statetest.JSON(written)
}

// reload returns the state that a head has after loading a snapshot of s.
func reload(t *testing.T, s *state.State) *state.State {
	return statetest.Load(t, snapshot(s, s.PackedRecords()))
}

// firstDifference shows the first record in which two states differ. It is empty if they are equal.
func firstDifference(a, b *state.State) string {
	recordsOfA := slices.Collect(a.Records())
	recordsOfB := slices.Collect(b.Records())
	for i := range min(len(recordsOfA), len(recordsOfB)) {
		textOfA := statetest.JSON(recordsOfA[i])
		textOfB := statetest.JSON(recordsOfB[i])
		if textOfA != textOfB {
			return fmt.Sprintf("\n%s\n%s", textOfA, textOfB)
		}
	}
	if len(recordsOfA) != len(recordsOfB) {
		return fmt.Sprintf("%d records and %d", len(recordsOfA), len(recordsOfB))
	}
	return ""
}
