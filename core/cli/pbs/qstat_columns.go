package pbs

import (
	"fmt"
	"strconv"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// missing is how the tables show that there is no value.
const missing = " -- "

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func yesOrNo(b bool) string { return pick(b, "yes", "no") }

// unlessZero formats a number, and shows 0 as missing.
func unlessZero(n int64, format func(int64) string) string {
	if n == 0 {
		return missing
	}
	return format(n)
}

// cpuTime returns the column Time Use.
func cpuTime(job *api.JobStatus) string {
	if job.Usage == nil {
		return pick(job.Elapsed == nil, "0", "00:00:00")
	}
	return resource.FormatDuration(job.Usage.CPUMillis / 1000)
}

// liveCounts returns the columns Que, Run, Hld, Wat, Trn and Ext. No job is ever in transit.
func liveCounts(n model.Counts) string {
	return fmt.Sprintf("%5d %5d %5d %5d %5d %5d",
		n[model.Queued], n[model.Running], n[model.Held], n[model.Waiting], 0, n[model.Exiting])
}

// sizeFormat returns a function that formats bytes. It rounds up to the unit of -G or -M, or else to the smallest unit
// that fits the width.
func (s *qstatCall) sizeFormat(width int) func(int64) string {
	return func(bytes int64) string {
		const gigabyte, megaword = 1 << 30, 8 << 20
		switch {
		case s.has("G"):
			return decimal((bytes+gigabyte-1)/gigabyte) + "gb"
		case s.has("M"):
			return decimal((bytes+megaword-1)/megaword) + "mw"
		}
		for unit := int64(1 << 10); len(resource.FormatSize(bytes)) > width; unit <<= 10 {
			bytes = (bytes + unit - 1) / unit * unit
		}
		return resource.FormatSize(bytes)
	}
}
