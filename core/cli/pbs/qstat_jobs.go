package pbs

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/resource"
)

// missing is how the tables show that there is no value.
const missing = " -- "

// printRow never cuts an id or a queue, which programs read back.
func printRow(c *console.Console, job *model.JobStatus, first bool) {
	if first {
		c.Printf("Job ID                    Name             User            Time Use S Queue\n" +
			"------------------------- ---------------- --------------- -------- - -----\n")
	}
	name, used := []rune(console.Printable(job.Name)), "0"
	if len(name) > 16 {
		name = append([]rune("..."), name[len(name)-13:]...)
	}
	if job.Usage != nil {
		used = resource.FormatDuration(job.Usage.CPUMillis / 1000)
	}
	c.Printf("%-25s %-16s %-15.15s %8s %s %-15s\n", job.ID.On(c.Client.Server), string(name), job.Owner, used, job.State.Letter(), job.Queue)
}

func printCplantColumns(c *console.Console, job *model.JobStatus, first bool) {
	if first {
		c.Printf("\n%s: \n%69sTime In Req'd  Req'd     Elap\n", c.Client.Server, "")
		c.Printf("Job ID                  Username    Queue    Jobname          SessID Queue   Nodes  Time   S  Time\n" +
			"----------------------- ----------- -------- ---------------- ------ ------- ----- ------- - -------\n")
	}
	minutes := func(seconds int64) string { return fmt.Sprintf("%03d:%02d", seconds/3600, seconds/60%60) }
	printIdentity(c, job)
	c.Printf(" %7s %5d %7s %s %7s", minutes(job.Waited), job.Nodes, unlessZero(job.Walltime, minutes), job.State.Letter(), elapsed(job, minutes))
}

func printTorqueColumns(c *console.Console, job *model.JobStatus, first bool) {
	if first {
		c.Printf("\n%s: \n%82sReq'd       Req'd       Elap\n", c.Client.Server, "")
		c.Printf("Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory      Time    S   Time\n" +
			"----------------------- ----------- -------- ---------------- ------ ----- ------ --------- --------- - ---------\n")
	}
	printIdentity(c, job)
	c.Printf(" %5d %6d %9s %9s %s %9s", job.Nodes, job.Cores, unlessZero(job.Mem, shortSize), unlessZero(job.Walltime, resource.FormatDuration),
		job.State.Letter(), elapsed(job, resource.FormatDuration))
}

func printIdentity(c *console.Console, job *model.JobStatus) {
	c.Printf("%-23s %-11.11s %-8.8s %-16.16s %6s", job.ID.On(c.Client.Server), job.Owner, job.Queue, console.Printable(job.Name), unlessZero(int64(job.Session), decimal))
}

func elapsed(job *model.JobStatus, format func(int64) string) string {
	if job.Elapsed == nil || job.State == model.Finished {
		return missing
	}
	return format(*job.Elapsed)
}

func printWideRow(c *console.Console, job *model.JobStatus, given letters, first bool) {
	if c.Client.Dialect == model.Cplant {
		printCplantColumns(c, job, first)
	} else {
		printTorqueColumns(c, job, first)
	}
	more := func(text string) {
		if !given.has("1") {
			c.Printf("\n")
		}
		c.Printf("   %s", cmp.Or(console.Printable(text), missing))
	}
	if given.has("n") {
		for i := range job.Detail.Shares {
			job.Detail.Shares[i].Node, _, _ = strings.Cut(job.Detail.Shares[i].Node, ".")
		}
		more(model.ExecHost(job.Detail.Shares))
	}
	if given.has("s") {
		more(job.Detail.Remark())
	}
	c.Printf("\n")
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func unlessZero(n int64, format func(int64) string) string {
	if n == 0 {
		return missing
	}
	return format(n)
}

// shortSize rounds up to a unit that fits a narrow column.
func shortSize(bytes int64) string {
	for unit := int64(1 << 10); len(resource.FormatSize(bytes)) > 8; unit <<= 10 {
		bytes = (bytes + unit - 1) / unit * unit
	}
	return resource.FormatSize(bytes)
}

func printFull(c *console.Console, title string, fields []model.Field, given letters) {
	c.Printf("%s\n", title)
	for _, field := range fields {
		label, value := "    "+field.FullName()+" = ", console.Printable(field.Text())
		if !given.has("1") {
			value = wrap(value, len(label))
		}
		c.Printf("%s%s\n", label, value)
	}
	c.Printf("\n")
}

// wrap breaks a value where TORQUE does. Deleting each newline and tab undoes it.
func wrap(value string, column int) string {
	const width = 77
	if column+len(value) < width {
		return value
	}
	var out strings.Builder
	for i, piece := range strings.Split(value, ",") {
		if i > 0 {
			out.WriteByte(',')
		}
		if length := utf8.RuneCountInString(piece); column+length < width {
			out.WriteString(piece)
			column += length
			continue
		}
		if i > 0 {
			out.WriteString("\n\t")
			column = 9
		}
		for _, r := range piece {
			out.WriteRune(r)
			if column++; column > width {
				out.WriteString("\n\t")
				column = 8
			}
		}
	}
	return strings.TrimSuffix(out.String(), "\n\t")
}
