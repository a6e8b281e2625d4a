package maui

import (
	"cmp"
	"fmt"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

const (
	// none is what Maui prints for an empty value.
	none     = "[NONE]"
	megabyte = 1 << 20
)

// isEndless tells whether a duration has no limit. Some of model.Endless may have elapsed already.
func isEndless(seconds int64) bool { return seconds > model.Endless/2 }

// formatDuration formats a number of seconds, which may be negative, as [DAYS:]HOURS:MINUTES:SECONDS.
func formatDuration(seconds int64) string {
	switch {
	case seconds < 0:
		return "-" + formatDuration(-seconds)
	case isEndless(seconds):
		return "INFINITY"
	case seconds >= 86400:
		return fmt.Sprintf("%d:%02d:%02d:%02d", seconds/86400, seconds/3600%24, seconds/60%60, seconds%60)
	case seconds >= 3600:
		return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	}
	return fmt.Sprintf("00:%02d:%02d", seconds/60, seconds%60)
}

// formatInterval formats the duration from one time to another.
func formatInterval(from, to model.Time) string { return formatDuration(int64(to/1000 - from/1000)) }

func formatDate(t model.Time) string { return t.Local().Format("Mon Jan _2 15:04:05") }

// formatSize formats a size in megabytes, rounded up, or from 16 GiB in gigabytes, rounded down.
func formatSize(bytes int64) string {
	if bytes >= 16<<30 {
		return fmt.Sprintf("%dG", bytes>>30)
	}
	return fmt.Sprintf("%dM", (bytes+megabyte-1)/megabyte)
}

// formatResources formats the resources that Maui has names for, as in "PROCS: 4  MEM: 512M".
func formatResources(bundle resource.Bundle) string {
	var parts []string
	for name, n := range bundle.All() {
		switch name {
		case resource.Cores:
			parts = append(parts, fmt.Sprint("PROCS: ", n))
		case resource.Mem, resource.Swap:
			parts = append(parts, strings.ToUpper(name)+": "+formatSize(n))
		case resource.GPUs:
			parts = append(parts, fmt.Sprint("GPUS: ", n))
		}
	}
	return cmp.Or(strings.Join(parts, "  "), none)
}

// formatList formats a list as "[a][b]".
func formatList(items []string) string {
	if len(items) == 0 {
		return none
	}
	return "[" + strings.Join(items, "][") + "]"
}

// percent returns part as a percentage of whole, or zero if whole is zero.
func percent[N int | int64 | float64](part, whole N) float64 {
	if whole == 0 {
		return 0
	}
	return 100 * float64(part) / float64(whole)
}

// ifElse chooses between two values. Both are evaluated, whatever the condition.
func ifElse[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}

// starIf returns the star with which Maui marks a row, if marked is true.
func starIf(marked bool) string { return ifElse(marked, "*", "") }
