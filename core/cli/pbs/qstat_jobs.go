package pbs

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/resource"
)

// missing is how the tables show that there is no value.
const missing = " -- "

// printRow never cuts an id or a queue, which programs read back.
func (s *stat) printRow(job *model.JobStatus) {
	switch wide := s.has(wideLetters); {
	case isOpenPBS(s.Console) && wide:
		s.printOpenPBSColumns(job)
	case isOpenPBS(s.Console):
		s.printOpenPBSRow(job)
	case wide:
		s.printWideRow(job)
	default:
		s.printTorqueRow(job)
	}
	s.rows++
}

func cpuTime(job *model.JobStatus) string {
	if job.Usage == nil {
		return pick(job.Elapsed == nil, "0", "00:00:00")
	}
	return resource.FormatDuration(job.Usage.CPUMillis / 1000)
}

func (s *stat) printTorqueRow(job *model.JobStatus) {
	if s.rows == 0 {
		s.Printf("Job ID                    Name             User            Time Use S Queue\n" +
			"------------------------- ---------------- --------------- -------- - -----\n")
	}
	name := []rune(console.Printable(job.Name))
	if len(name) > 16 && !s.has("l") {
		name = append([]rune("..."), name[len(name)-13:]...)
	}
	s.Printf("%-25s %-16s %-15.15s %8s %s %-15s\n", job.ID.On(s.Client.Server), string(name), job.Owner, cpuTime(job), job.State.Letter(), job.Queue)
}

func (s *stat) printCplantColumns(job *model.JobStatus) {
	if s.rows == 0 {
		s.Printf("\n%s: \n%69sTime In Req'd  Req'd     Elap\n", s.Client.Server, "")
		s.Printf("Job ID                  Username    Queue    Jobname          SessID Queue   Nodes  Time   S  Time\n" +
			"----------------------- ----------- -------- ---------------- ------ ------- ----- ------- - -------\n")
	}
	minutes := func(seconds int64) string { return fmt.Sprintf("%03d:%02d", seconds/3600, seconds/60%60) }
	s.printIdentity(job)
	s.Printf(" %7s %5d %7s %s %7s", minutes(job.Waited), job.Nodes, unlessZero(job.Walltime, minutes), job.State.Letter(), elapsed(job, minutes))
}

func (s *stat) printTorqueColumns(job *model.JobStatus) {
	if s.rows == 0 {
		s.Printf("\n%s: \n%82sReq'd       Req'd       Elap\n", s.Client.Server, "")
		s.Printf("Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory      Time    S   Time\n" +
			"----------------------- ----------- -------- ---------------- ------ ----- ------ --------- --------- - ---------\n")
	}
	s.printIdentity(job)
	s.printRequest(job)
}

// printDiskColumns has three that only Cray's file systems filled.
func (s *stat) printDiskColumns(job *model.JobStatus) {
	if s.rows == 0 {
		s.Printf("\n%s: \n%58sReq'd     Req'd       Elap\n", s.Client.Server, "")
		s.Printf("Job ID                  Username    Queue    NDS   TSK    Memory    Time      S Time       BIG  FAST   PFS\n" +
			"----------------------- ----------- -------- ----- ------ --------- --------- - --------- ----- ----- -----\n")
	}
	s.Printf("%-23s %-11.11s %-8.8s", job.ID.On(s.Client.Server), job.Owner, job.Queue)
	s.printRequest(job)
	s.Printf(" %5[1]s %5[1]s %5[1]s", missing)
}

func (s *stat) printRequest(job *model.JobStatus) {
	s.Printf(" %5d %6d %9s %9s %s %9s", job.Nodes, job.Cores, unlessZero(job.Mem, s.size(8)), unlessZero(job.Walltime, resource.FormatDuration),
		job.State.Letter(), elapsed(job, resource.FormatDuration))
}

func (s *stat) printIdentity(job *model.JobStatus) {
	s.Printf("%-23s %-11.11s %-8.8s %-16.*s %6s", job.ID.On(s.Client.Server), job.Owner, job.Queue, pick(s.has("l"), 1<<16, 16), console.Printable(job.Name), unlessZero(int64(job.Session), decimal))
}

func elapsed(job *model.JobStatus, format func(int64) string) string {
	if job.Elapsed == nil || job.State == model.Finished {
		return missing
	}
	return format(*job.Elapsed)
}

func (s *stat) printWideRow(job *model.JobStatus) {
	switch {
	case s.has("R"):
		s.printDiskColumns(job)
	case s.Client.Dialect() == model.Cplant:
		s.printCplantColumns(job)
	default:
		s.printTorqueColumns(job)
	}
	more := func(text string) {
		if !s.has("1") {
			s.Printf("\n")
		}
		s.Printf("   %s", cmp.Or(console.Printable(text), missing))
	}
	if s.has("n") {
		for i := range job.Detail.Shares {
			job.Detail.Shares[i].Node, _, _ = strings.Cut(job.Detail.Shares[i].Node, ".")
		}
		more(model.ExecHost(job.Detail.Shares))
	}
	if s.has("s") {
		more(job.Detail.Remark())
	}
	s.Printf("\n")
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func unlessZero(n int64, format func(int64) string) string {
	if n == 0 {
		return missing
	}
	return format(n)
}

// size rounds up to the unit of -G or -M, or else to one that fits a column.
func (s *stat) size(width int) func(int64) string {
	return func(bytes int64) string {
		const gigabyte, megaword = 1 << 30, 8 << 20
		if s.has("GM") {
			unit := pick[int64](s.has("G"), gigabyte, megaword)
			return decimal((bytes+unit-1)/unit) + pick(s.has("G"), "gb", "mw")
		}
		for unit := int64(1 << 10); len(resource.FormatSize(bytes)) > width; unit <<= 10 {
			bytes = (bytes + unit - 1) / unit * unit
		}
		return resource.FormatSize(bytes)
	}
}
