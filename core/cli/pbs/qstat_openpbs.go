package pbs

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/resource"
)

// starred fits text to a column, and marks a cut. Ids and queues, which programs read back, are left whole in the short table.
func starred(text string, width int) string {
	if runes := []rune(console.Printable(text)); len(runes) > width {
		return string(runes[:width-1]) + "*"
	}
	return fmt.Sprintf("%-*s", width, console.Printable(text))
}

func (s *stat) printOpenPBSRow(job *model.JobStatus) {
	widths, header := [4]int{17, 16, 17, 16}, "Job id            Name             User              %s S Queue\n"+
		"----------------  ---------------- ----------------  -------- - -----\n"
	if s.has("w") {
		widths, header = [4]int{30, 15, 16, 15}, "Job id                         Name            User             %s S Queue\n"+
			"-----------------------------  --------------- ---------------  -------- - ---------------\n"
	}
	if s.rows == 0 {
		s.Printf(header, pick(s.has("p"), " % done ", "Time Use"))
	}
	used := cpuTime(job)
	if s.has("p") {
		used = percentDone(job)
	}
	s.Printf("%-*s %s %s %8s %s %-*s\n", widths[0], job.ID.On(s.Client.Server), starred(job.Name, widths[1]), starred(job.Owner, widths[2]),
		used, job.Letter(model.OpenPBS), widths[3], job.Queue)
}

// percentDone goes by an array's members, and else by CPU time or walltime against their limit.
func percentDone(job *model.JobStatus) string {
	used, limit := model.Or(0, job.Elapsed), job.Walltime
	if seconds := job.Detail.Resources.Get(resource.CPUTime).Amount; seconds > 0 {
		used, limit = model.Or(model.Usage{}, job.Usage).CPUMillis/1000, seconds
	}
	switch a := job.Array; {
	case a != nil:
		used, limit = int64(a.Ended), int64(a.Ended+a.Running+a.Waiting)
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

func (s *stat) printOpenPBSColumns(job *model.JobStatus) {
	widths, header := [7]int{15, 8, 8, 10, 6, 3, 3}, "Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time\n"+
		"--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----\n"
	if s.has("w") {
		widths, header = [7]int{30, 15, 15, 15, 8, 4, 5}, "Job ID                         Username        Queue           Jobname         SessID   NDS  TSK   Memory Time  S Time\n"+
			"------------------------------ --------------- --------------- --------------- -------- ---- ----- ------ ----- - -----\n"
	}
	if indent := strings.Repeat(" ", strings.Index(header, "Memory")); s.rows == 0 && s.has("T") {
		s.Printf("\n%s: \n%s               Est\n%[2]sReq'd  Req'd   Start\n%s", s.Client.Server, indent, header)
	} else if s.rows == 0 {
		s.Printf("\n%s: \n%sReq'd  Req'd   Elap\n%s", s.Client.Server, indent, header)
	}
	last := missing
	if s.has("T") {
		last = startColumn(estimatedStart(job), time.Now())
	} else if job.Elapsed != nil {
		last = hoursAndMinutes(*job.Elapsed)
	}
	s.Printf("%-*s %s %s %s %*s %*d %*d %6.6s %5.5s %s %5.5s", widths[0], job.ID.On(s.Client.Server), starred(job.Owner, widths[1]), starred(job.Queue, widths[2]),
		starred(job.Name, widths[3]), widths[4], unlessZero(int64(job.Session), decimal), widths[5], job.Chunks, widths[6], job.Cores,
		unlessZero(job.Mem, s.size(6)), unlessZero(job.Walltime, hoursAndMinutes), job.Letter(model.OpenPBS), last)
	indent := pick(s.has("1"), " ", "\n   ")
	if s.has("n") {
		s.Printf("%s%s", indent, cmp.Or(job.Detail.ExecHost(model.OpenPBS), missing))
	}
	if s.has("s") {
		const narrow = 73
		remark := []rune(console.Printable(job.Remark(model.OpenPBS)))
		if len(remark) > narrow && !s.has("w") {
			remark = append(remark[:narrow-3], []rune("...")...)
		}
		s.Printf("%s%s", pick(s.has("1"), "    ", indent), cmp.Or(string(remark), missing))
	}
	s.Printf("\n")
}

// startColumn is as exact as five characters allow.
func startColumn(start model.Time, now time.Time) string {
	switch at := start.Clock(); {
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
