package simview

import (
	"fmt"
	"strconv"

	"purser/core/model"
)

// formatCount formats a whole number, with commas between the thousands.
func formatCount(x float64) string {
	text := strconv.FormatFloat(x, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func formatJobs(n int) string {
	if n == 1 {
		return "1 job"
	}
	return formatCount(float64(n)) + " jobs"
}

func formatDuration(seconds float64) string {
	switch {
	case seconds < 59.5:
		return fmt.Sprintf("%.0f s", seconds)
	case seconds < 2*3600:
		return fmt.Sprintf("%.1f min", seconds/60)
	case seconds < 10*model.Day:
		return fmt.Sprintf("%.1f h", seconds/3600)
	}
	return fmt.Sprintf("%.1f d", seconds/model.Day)
}

func formatPercent(part float64) string { return fmt.Sprintf("%.1f%%", 100*part) }

func formatDecimal(x float64) string { return fmt.Sprintf("%.1f", x) }

// formatShort formats a number for a chart, with three significant digits if it is below 100.
func formatShort(x float64) string {
	if x >= 100 {
		return formatCount(x)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}
