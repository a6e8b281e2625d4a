package pbs

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/resource"
)

// These are the headers of TORQUE's tables. The last two begin by ending the line above them.
const (
	torqueJobHeader = "" +
		"Job ID                    Name             User            Time Use S Queue\n" +
		"------------------------- ---------------- --------------- -------- - -----\n"
	torqueServerHeader = "" +
		"Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext   Com Status    \n" +
		"----------------   ---   ---   ---   ---   ---   ---   ---   ---   --- ----------\n"
	torqueQueueHeader = "" +
		"Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   Cpt\n" +
		"----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   ---\n"
	torqueWideHeader = `
Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory      Time    S   Time
----------------------- ----------- -------- ---------------- ------ ----- ------ --------- --------- - ---------
`
	torqueDiskHeader = `
Job ID                  Username    Queue    NDS   TSK    Memory    Time      S Time       BIG  FAST   PFS
----------------------- ----------- -------- ----- ------ --------- --------- - --------- ----- ----- -----
`
)

// printTorqueRow never cuts an id or a queue's name, because programs read those back.
func (s *qstatCall) printTorqueRow(job *api.JobStatus) {
	if s.rows == 0 {
		s.Printf("%s", torqueJobHeader)
	}
	name := console.Printable(job.Name)
	if utf8.RuneCountInString(name) > 16 && !s.has("l") {
		runes := []rune(name)
		name = "..." + string(runes[len(runes)-13:])
	}
	owner := job.Owner
	if utf8.RuneCountInString(owner) > 15 {
		owner = string([]rune(owner)[:15])
	}
	// Printf would take a tenth of the time of a long listing.
	row := s.Out.AvailableBuffer()
	row = appendLeft(row, job.ID.On(s.Client.Server), 25)
	row = appendLeft(append(row, ' '), name, 16)
	row = appendLeft(append(row, ' '), owner, 15)
	row = appendRight(append(row, ' '), cpuTime(job), 8)
	row = appendLeft(append(row, ' '), dialect.StateLetter(job.State), 1)
	row = appendLeft(append(row, ' '), job.Queue, 15)
	_, _ = s.Out.Write(append(row, '\n')) // The final flush reports any error.
}

// appendLeft appends text, and then spaces up to a width in characters.
func appendLeft(row []byte, text string, width int) []byte {
	return appendSpaces(append(row, text...), width-utf8.RuneCountInString(text))
}

// appendRight appends text after as many spaces as bring it up to a width in characters.
func appendRight(row []byte, text string, width int) []byte {
	return append(appendSpaces(row, width-utf8.RuneCountInString(text)), text...)
}

func appendSpaces(row []byte, count int) []byte {
	for range count {
		row = append(row, ' ')
	}
	return row
}

// printTorqueWideRow prints a job's columns with printColumns, unless -R asks for others, and then what -n and -s add.
func (s *qstatCall) printTorqueWideRow(job *api.JobStatus, printColumns func(*qstatCall, *api.JobStatus)) {
	if s.has("R") {
		s.printDiskColumns(job)
	} else {
		printColumns(s, job)
	}
	printExtra := func(text string) {
		if !s.has("1") {
			s.Printf("\n")
		}
		s.Printf("   %s", cmp.Or(console.Printable(text), missing))
	}
	if s.has("n") {
		for i := range job.Detail.NodeResources {
			job.Detail.NodeResources[i].Node, _, _ = strings.Cut(job.Detail.NodeResources[i].Node, ".")
		}
		printExtra(tableOf(s.Console).ExecHost(job.Detail))
	}
	if s.has("s") {
		printExtra(tableOf(s.Console).JobComment(job))
	}
	s.Printf("\n")
}

func (s *qstatCall) printTorqueColumns(job *api.JobStatus) {
	if s.rows == 0 {
		s.Printf("\n%s: \n%82sReq'd       Req'd       Elap%s", s.Client.Server, "", torqueWideHeader)
	}
	s.printIdentity(job)
	s.printRequest(job)
}

// printDiskColumns prints the columns of -R. The last three are empty, because only Cray's file systems filled them.
func (s *qstatCall) printDiskColumns(job *api.JobStatus) {
	if s.rows == 0 {
		s.Printf("\n%s: \n%58sReq'd     Req'd       Elap%s", s.Client.Server, "", torqueDiskHeader)
	}
	s.Printf("%-23s %-11.11s %-8.8s", job.ID.On(s.Client.Server), job.Owner, job.Queue)
	s.printRequest(job)
	s.Printf(" %5[1]s %5[1]s %5[1]s", missing)
}

// printIdentity prints the columns from the job's id to its session.
func (s *qstatCall) printIdentity(job *api.JobStatus) {
	id := job.ID.On(s.Client.Server)
	name := console.Printable(job.Name)
	maxName := pick(s.has("l"), 1<<16, 16)
	session := unlessZero(int64(job.Session), decimal)
	s.Printf("%-23s %-11.11s %-8.8s %-16.*s %6s", id, job.Owner, job.Queue, maxName, name, session)
}

// printRequest prints the columns from the number of nodes to the elapsed time.
func (s *qstatCall) printRequest(job *api.JobStatus) {
	mem := unlessZero(job.Mem, s.sizeFormat(8))
	walltime := unlessZero(job.Walltime, resource.FormatDuration)
	state := dialect.StateLetter(job.State)
	used := elapsed(job, resource.FormatDuration)
	s.Printf(" %5d %6d %9s %9s %s %9s", job.Nodes, job.Cores, mem, walltime, state, used)
}

// elapsed formats how long a job has been running.
func elapsed(job *api.JobStatus, format func(int64) string) string {
	if job.Elapsed == nil || job.State == model.Finished {
		return missing
	}
	return format(*job.Elapsed)
}

func (s *qstatCall) printTorqueServer(server *api.ServerStatus) {
	n := tableOf(s.Console).JobCounts(&server.Load)
	most, _ := server.MaxRunning()
	state := dialect.ServerState(&server.Server)
	s.Printf("%s", torqueServerHeader)
	s.Printf("%-16s %5d %5d %s %5d %-10s\n", server.Name, most, n.Total(), liveCounts(n), n[model.Finished], state)
}

func (s *qstatCall) printTorqueQueueCounts(queues []api.QueueStatus) {
	s.Printf("%s", torqueQueueHeader)
	for _, q := range queues {
		n := tableOf(s.Console).JobCounts(&q.Load)
		most, _ := q.MaxRunning()
		s.Printf("%-16s %5d %6d %5s %5s ", q.Name, most, n.Total(), yesOrNo(q.Enabled), yesOrNo(q.Started))
		s.Printf("%s %.1s %5d\n", liveCounts(n), q.Type(), n[model.Finished])
	}
}
