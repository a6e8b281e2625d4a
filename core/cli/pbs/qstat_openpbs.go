package pbs

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/resource"
)

// These are the headers of OpenPBS's tables of the server and of queues.
const (
	openPBSServerHeader = "" +
		"Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext Status\n" +
		"---------------- ----- ----- ----- ----- ----- ----- ----- ----- -----------\n"
	openPBSQueueHeader = "" +
		"Queue              Max   Tot Ena Str   Que   Run   Hld   Wat   Trn   Ext Type\n" +
		"---------------- ----- ----- --- --- ----- ----- ----- ----- ----- ----- ----\n"
)

// openPBSLayout is the header and the widths of the columns of one of OpenPBS's tables of jobs.
type openPBSLayout struct {
	header                string
	id, name, user, queue int
	// Only the table of -a has these columns.
	session, nodes, cores int
}

// These are the default table and the table of -a, each without and with -w. The default table's header is a format,
// which takes the title of the fourth column.
var (
	openPBSDefault = openPBSLayout{
		header: "" +
			"Job id            Name             User              %s S Queue\n" +
			"----------------  ---------------- ----------------  -------- - -----\n",
		id: 17, name: 16, user: 17, queue: 16,
	}
	openPBSDefaultW = openPBSLayout{
		header: "" +
			"Job id                         Name            User             %s S Queue\n" +
			"-----------------------------  --------------- ---------------  -------- - ---------------\n",
		id: 30, name: 15, user: 16, queue: 15,
	}
	openPBSWide = openPBSLayout{
		header: "" +
			"Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time\n" +
			"--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----\n",
		id: 15, user: 8, queue: 8, name: 10, session: 6, nodes: 3, cores: 3,
	}
	openPBSWideW = openPBSLayout{
		header: "" +
			"Job ID                         Username        Queue           Jobname         " +
			"SessID   NDS  TSK   Memory Time  S Time\n" +
			"------------------------------ --------------- --------------- --------------- " +
			"-------- ---- ----- ------ ----- - -----\n",
		id: 30, user: 15, queue: 15, name: 15, session: 8, nodes: 4, cores: 5,
	}
)

// fitColumn pads or cuts text to a width, and marks a cut with a star.
func fitColumn(text string, width int) string {
	if runes := []rune(console.Printable(text)); len(runes) > width {
		return string(runes[:width-1]) + "*"
	}
	return fmt.Sprintf("%-*s", width, console.Printable(text))
}

// printOpenPBSRow never cuts an id or a queue's name, because programs read those back.
func (s *qstatCall) printOpenPBSRow(job *api.JobStatus) {
	layout := pick(s.has("w"), &openPBSDefaultW, &openPBSDefault)
	if s.rows == 0 {
		s.Printf(layout.header, pick(s.has("p"), " % done ", "Time Use"))
	}
	id := job.ID.On(s.Client.Server)
	name := fitColumn(job.Name, layout.name)
	user := fitColumn(job.Owner, layout.user)
	used := cpuTime(job)
	if s.has("p") {
		used = percentDone(job)
	}
	state := tableOf(s.Console).JobState(job)
	s.Printf("%-*s %s %s %8s %s %-*s\n", layout.id, id, name, user, used, state, layout.queue, job.Queue)
}

// percentDone returns the column of -p. It counts an array's members that have ended, and compares a job's CPU time or
// walltime with its limit.
func percentDone(job *api.JobStatus) string {
	used := model.WithDefault(0, job.Elapsed)
	limit := job.Walltime
	if seconds := job.Detail.Resources.Get(resource.CPUTime).Amount; seconds > 0 {
		used = model.WithDefault(api.Usage{}, job.Usage).CPUMillis / 1000
		limit = seconds
	}
	a := job.Array
	switch {
	case a != nil:
		used = int64(a.Ended)
		limit = int64(a.Ended + a.Running + a.Waiting)
	case job.State == model.Finished:
		return "100 "
	case job.Elapsed == nil || limit == 0:
		return missing
	}
	return decimal(min(100*used/limit, 100)) + " "
}

func hoursAndMinutes(seconds int64) string {
	return fmt.Sprintf("%02d:%02d", seconds/3600, seconds/60%60)
}

func (s *qstatCall) printOpenPBSWideRow(job *api.JobStatus) {
	layout := pick(s.has("w"), &openPBSWideW, &openPBSWide)
	if s.rows == 0 {
		s.printOpenPBSWideHeader(layout.header)
	}
	id := job.ID.On(s.Client.Server)
	user := fitColumn(job.Owner, layout.user)
	queue := fitColumn(job.Queue, layout.queue)
	name := fitColumn(job.Name, layout.name)
	session := unlessZero(int64(job.Session), decimal)
	mem := unlessZero(job.Mem, s.sizeFormat(6))
	walltime := unlessZero(job.Walltime, hoursAndMinutes)
	state := tableOf(s.Console).JobState(job)
	last := missing
	if s.has("T") {
		last = startColumn(estimatedStart(job), time.Now())
	} else if job.Elapsed != nil {
		last = hoursAndMinutes(*job.Elapsed)
	}
	s.Printf("%-*s %s %s %s %*s ", layout.id, id, user, queue, name, layout.session, session)
	s.Printf("%*d %*d ", layout.nodes, job.Chunks, layout.cores, job.Cores)
	s.Printf("%6.6s %5.5s %s %5.5s", mem, walltime, state, last)
	s.printOpenPBSExtras(job)
}

func (s *qstatCall) printOpenPBSWideHeader(header string) {
	indent := strings.Repeat(" ", strings.Index(header, "Memory"))
	s.Printf("\n%s: \n", s.Client.Server)
	if s.has("T") {
		s.Printf("%s               Est\n%[1]sReq'd  Req'd   Start\n", indent)
	} else {
		s.Printf("%sReq'd  Req'd   Elap\n", indent)
	}
	s.Printf("%s", header)
}

// printOpenPBSExtras ends a row with the nodes for -n and the comment for -s.
func (s *qstatCall) printOpenPBSExtras(job *api.JobStatus) {
	table := tableOf(s.Console)
	indent := pick(s.has("1"), " ", "\n   ")
	if s.has("n") {
		s.Printf("%s%s", indent, cmp.Or(table.ExecHost(job.Detail), missing))
	}
	if s.has("s") {
		const narrow = 73
		remark := []rune(console.Printable(table.JobComment(job)))
		if len(remark) > narrow && !s.has("w") {
			remark = append(remark[:narrow-3], []rune("...")...)
		}
		s.Printf("%s%s", pick(s.has("1"), "    ", indent), cmp.Or(string(remark), missing))
	}
	s.Printf("\n")
}

func (s *qstatCall) printOpenPBSServer(server *api.ServerStatus) {
	n := tableOf(s.Console).JobCounts(&server.Load)
	most, _ := server.MaxRunning()
	state := dialect.ServerState(&server.Server)
	s.Printf("%s", openPBSServerHeader)
	s.Printf("%-16s %5d %5d %s %-10s\n", server.Name, most, n.Total(), liveCounts(n), state)
}

func (s *qstatCall) printOpenPBSQueueCounts(queues []api.QueueStatus) {
	s.Printf("%s", openPBSQueueHeader)
	for _, q := range queues {
		n := tableOf(s.Console).JobCounts(&q.Load)
		most, _ := q.MaxRunning()
		s.Printf("%-16s %5d %5d %3s %3s ", q.Name, most, n.Total(), yesOrNo(q.Enabled), yesOrNo(q.Started))
		s.Printf("%s %s\n", liveCounts(n), fitColumn(q.Type(), 4))
	}
}

// startColumn formats an estimated start as exactly as five characters allow.
func startColumn(start model.Time, now time.Time) string {
	at := start.Local()
	switch {
	case start == 0:
		return "--"
	case at.Format(time.DateOnly) == now.Format(time.DateOnly):
		return at.Format("15:04")
	case at.Before(now.AddDate(0, 0, 6)):
		return at.Format("Mon")[:2] + at.Format(" 15")
	case at.Year() == now.Year():
		return at.Format("Jan")
	default:
		return strconv.Itoa(at.Year())
	}
}
