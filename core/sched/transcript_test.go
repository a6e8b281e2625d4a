package sched_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sched"
	"purser/core/state"
	"purser/tests/datadriven"
	"purser/tests/statetest"
)

func TestMain(m *testing.M) {
	// Explanations give times in the local zone.
	time.Local = time.UTC
	os.Exit(m.Run())
}

// TestTranscripts runs each file in testdata on a new site. Its clock begins at 00:00 on 1 January 2024, and its
// job ids at 1. The commands are listed in transcriptCommands.
func TestTranscripts(t *testing.T) {
	datadriven.Run(t, "testdata/*.txt", func(t *testing.T) datadriven.Handler {
		start := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
		tr := &transcript{site: newSite(t, model.Time(start.UnixMilli())), policy: map[string]string{}}
		tr.configure(state.Configure{NextJob: 1})
		return tr.run
	})
}

// transcript is a site, with what the commands of one file need besides.
type transcript struct {
	*site
	// policy has the keys of [scheduler] that have been set, with their values.
	policy map[string]string
	output []string
}

// run runs one command, and returns the lines that it printed.
func (tr *transcript) run(command *datadriven.Command) []string {
	handler := transcriptCommands[command.Name]
	if handler == nil {
		tr.Fatalf("there is no command %q", command.Name)
	}
	tr.output = nil
	handler(tr, command.Words())
	tr.audit()
	return tr.output
}

func (tr *transcript) printf(format string, args ...any) {
	tr.output = append(tr.output, fmt.Sprintf(format, args...))
}

// transcriptCommands has the commands. Durations are such as 90m or 2h, and attributes are those of qmgr.
var transcriptCommands = map[string]func(*transcript, []string){
	// nodes NAME... ncpus=N [mem=Ngb] [ngpus=N] adds nodes.
	"nodes": (*transcript).addNodes,
	// resource NAME TYPE FLAGS defines a resource.
	"resource": (*transcript).addResource,
	// node NAME ATTRIBUTE=VALUE... changes a node.
	"node": func(tr *transcript, args []string) { tr.setNode(args[0], args[1:]...) },
	// queue NAME [ATTRIBUTE=VALUE...] makes or changes a queue.
	"queue": func(tr *transcript, args []string) { tr.setQueue(args[0], args[1:]...) },
	// server ATTRIBUTE=VALUE... changes the server.
	"server": func(tr *transcript, args []string) { tr.setServer(args...) },
	// policy KEY=VALUE... sets keys of [scheduler] in purser.toml.
	"policy": (*transcript).setPolicy,
	// down NODE and up NODE disconnect and connect a node.
	"down": func(tr *transcript, args []string) { tr.setDown(args[0], true) },
	"up":   func(tr *transcript, args []string) { tr.setDown(args[0], false) },

	// submit USER RESOURCES [queue=NAME] [priority=N] [array=RANGE] [after=JOB] [delay=DURATION] [hold] [norerun]
	// submits a job.
	"submit": (*transcript).submitJob,
	// hook JOB [bonus=N] [absolute] [refuse=NODE] [prefer=NODE] [fail] sets what the hooks say about a job. From the
	// first such command on, the site has hooks.
	"hook": (*transcript).setHookResult,
	// load NODE N has a node report its load average.
	"load": func(tr *transcript, args []string) {
		tr.telemetry[args[0]] = &model.Telemetry{Load: new(float64(parseNumber(args[1])))}
	},
	// reserve in=DURATION for=DURATION resources=LIST|nodes=NAMES [user=NAME] [rule=RRULE] makes a reservation.
	"reserve": (*transcript).addReservation,
	// advance DURATION moves the clock. It runs no pass, and no job ends by itself.
	"advance": (*transcript).advance,
	// end JOB... has the nodes report that jobs have exited.
	"end": (*transcript).endJobs,
	// confirm has the nodes confirm the suspensions and kills that the head has ordered.
	"confirm": func(tr *transcript, _ []string) { tr.endJobs(nil) },
	// pass runs one pass, applies its commands, and prints them and the backfill reservations.
	"pass": (*transcript).pass,
	// qrun JOB [NODE...] forces a job to start.
	"qrun": (*transcript).qrun,

	// jobs prints the state of every job that has not ended.
	"jobs": (*transcript).printJobs,
	// order prints the waiting jobs in priority order, with their estimated starts.
	"order": (*transcript).printOrder,
	// why JOB... prints why jobs wait.
	"why": (*transcript).printWhy,
	// shares prints the fair share tree.
	"shares": (*transcript).printShares,
	// reservations prints the advance reservations.
	"reservations": (*transcript).printReservations,
	// available prints what a new job in the queue "batch" could have at once.
	"available": (*transcript).printAvailability,
}

// parseOptions maps each KEY=VALUE to its value, and each bare word to "true". It refuses a key that is not allowed.
func (tr *transcript) parseOptions(args []string, allowed ...string) map[string]string {
	options := map[string]string{}
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		if !slices.Contains(allowed, key) {
			tr.Fatalf("%q is not one of %q", key, allowed)
		}
		options[key] = cmp.Or(value, "true")
	}
	return options
}

// parseNumber takes the empty text for zero.
func parseNumber(text string) int64 {
	return statetest.Must(strconv.ParseInt(cmp.Or(text, "0"), 10, 64))
}

func parseSeconds(text string) int64 {
	return int64(statetest.Must(time.ParseDuration(text)).Seconds())
}

// job finds a job by the id that the transcript prints for it.
func (tr *transcript) job(id string) *model.Job {
	for job := range tr.state.Jobs.Values() {
		if job.ID.String() == id {
			return job
		}
	}
	tr.Fatalf("there is no job %s", id)
	return nil
}

func (tr *transcript) addNodes(args []string) {
	names := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "=") })
	options := tr.parseOptions(args[names:], "ncpus", "mem", "ngpus")
	hardware := model.Hardware{
		Cores: parseNumber(options["ncpus"]),
		Mem:   parseNumber(strings.TrimSuffix(cmp.Or(options["mem"], "16gb"), "gb")) << 30,
		GPUs:  parseNumber(options["ngpus"]),
	}
	for _, name := range args[:names] {
		tr.addNode(name, hardware)
	}
}

func (tr *transcript) addResource(args []string) {
	definition := resource.Definition{Name: args[0], Type: resource.Type(args[1]), Flags: args[2]}
	catalog := append(slices.Clip(tr.state.Catalog), definition)
	tr.configure(state.Configure{Catalog: &catalog})
}

func (tr *transcript) setPolicy(args []string) {
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		tr.policy[key] = value
	}
	text := "[scheduler]\n"
	for _, key := range slices.Sorted(maps.Keys(tr.policy)) {
		text += key + " = " + tr.policy[key] + "\n"
	}
	// The scheduler notices a new policy by its address, so this makes a new Config.
	changed := *tr.config
	changed.Scheduler = statetest.Must(config.ReadScheduler(text))
	tr.config = &changed
}

func (tr *transcript) setDown(node string, down bool) {
	tr.down[node] = down
	tr.livenessRevision++
}

func (tr *transcript) submitJob(args []string) {
	options := tr.parseOptions(args[2:], "queue", "priority", "array", "after", "delay", "hold", "norerun")
	submission := api.Submission{
		User:      args[0],
		Resources: statetest.Resources(args[1]),
		Array:     options["array"],
		Hold:      options["hold"] != "",
		Options: api.Options{
			WorkDir:  "/",
			Queue:    options["queue"],
			Priority: int(parseNumber(options["priority"])),
			NoRerun:  options["norerun"] != "",
		},
	}
	if parent := options["after"]; parent != "" {
		submission.Depends = []api.DependencyRef{{On: model.AfterOK, Job: model.JobRef{ID: tr.job(parent).ID}}}
	}
	if delay := options["delay"]; delay != "" {
		submission.NotBefore = tr.now.Plus(parseSeconds(delay))
	}
	job, err := tr.submit(&submission)
	if err != nil {
		tr.printf("refused: %v", err)
		return
	}
	tr.printf("job %s", job.ID)
}

func (tr *transcript) setHookResult(args []string) {
	options := tr.parseOptions(args[1:], "bonus", "absolute", "refuse", "prefer", "fail")
	result := sched.HookResult{
		Job:      tr.job(args[0]),
		Bonus:    float64(parseNumber(options["bonus"])),
		Absolute: options["absolute"] != "",
	}
	if options["fail"] != "" {
		result.Refusal = "the test says so"
	}
	if options["refuse"] != "" || options["prefer"] != "" {
		result.Nodes = &sched.NodeHookResult{
			Key:      options["refuse"] + "/" + options["prefer"],
			Refusals: map[string]string{options["refuse"]: "the test says so"},
			Scores:   map[string]float64{options["prefer"]: 1},
		}
	}
	if tr.hookResults == nil {
		tr.hookResults = sched.NewHookResults()
	}
	tr.hookResults.Set(new(tr.inputs()), result)
}

func (tr *transcript) addReservation(args []string) {
	options := tr.parseOptions(args, "in", "for", "resources", "nodes", "user", "rule")
	start := tr.now.Plus(parseSeconds(options["in"]))
	request := api.ReserveRequest{
		Window: model.Window{Start: start, End: start.Plus(parseSeconds(options["for"]))},
		Rule:   options["rule"],
	}
	if request.Rule != "" {
		request.Zone = "UTC"
	}
	if nodes := options["nodes"]; nodes != "" {
		request.Name = "maint"
		request.Nodes = strings.Split(nodes, ",")
		request.ACL = &api.ReservationACL{Users: strings.Fields(options["user"])}
	} else {
		request.Resources = statetest.Resources(options["resources"])
		request.Users = []string{"*"}
	}
	result := tr.reserve(&request)
	if result.Denied != "" {
		tr.printf("denied: %s", result.Denied)
		return
	}
	tr.printReservation(tr.state.Reservations.Get(result.Reservation))
}

func (tr *transcript) advance(args []string) {
	tr.now = tr.now.Plus(parseSeconds(args[0]))
	tr.fireTimers()
}

func (tr *transcript) endJobs(ids []string) {
	for _, id := range ids {
		if current := tr.job(id).State(); current != model.Running {
			tr.Fatalf("job %s is %s, and cannot exit", id, current)
		}
	}
	tr.reportFromNodes(func(job *model.Job) bool { return slices.Contains(ids, job.ID.String()) })
}

func (tr *transcript) pass([]string) {
	plan := tr.plan()
	for _, command := range plan.Commands {
		tr.apply(command.Op)
		if state.OpOf[state.SetIdleJobs](command) == nil && state.OpOf[state.SetIneligible](command) == nil {
			tr.printOperation(command.Op)
		}
	}
	tr.planned = plan.Planned
	starts := maps.Collect(plan.Planned.All())
	for _, id := range slices.SortedFunc(maps.Keys(plan.Planned), model.JobID.Compare) {
		start, known := starts[id]
		switch {
		case !known:
			tr.printf("reserve for %s from an unknown time", id)
		case start == tr.now+1:
			tr.printf("reserve for %s once others have stopped", id)
		default:
			tr.printf("reserve for %s from %s", id, formatTime(start))
		}
	}
	if len(plan.Commands)+len(plan.Planned) == 0 {
		tr.printf("nothing to do")
	}
}

func (tr *transcript) qrun(args []string) {
	var hosts []string
	hosts = append(hosts, args[1:]...)
	start, err := sched.Force(tr.inputs(), tr.job(args[0]), hosts)
	if err != nil {
		tr.printf("refused: %v", err)
		return
	}
	tr.apply(start)
	tr.printOperation(start)
}
