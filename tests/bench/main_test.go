//go:build bench

// Package bench measures Purser from outside: beside Slurm, and with simulated nodes at the size of a large site.
package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"purser/tests/harness"
)

var (
	size     = flag.Float64("size", 1, "the part of the full size at which to measure")
	profiles = flag.String("profiles", "", "a directory for profiles of the head")
	warm     = flag.Duration("warm", 0, "how long jobs go through the head before their life cycles are measured")
	depth    = flag.Int("depth", 3000, "the length of the deep queue")
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// scaled applies -size to a count.
func scaled(n int) int { return max(int(float64(n)**size), 1) }

// show prints a figure as soon as it is known.
func show(name string, value float64, unit string) {
	fmt.Printf("%-64s %10.1f %s\n", name, value, unit)
}

func timed(act func()) (milliseconds float64) {
	began := time.Now()
	act()
	return time.Since(began).Seconds() * 1000
}

func percentile(values []float64, p int) float64 {
	return slices.Sorted(slices.Values(values))[min(len(values)*p/100, len(values)-1)]
}

func median(tries int, measure func() float64) float64 {
	values := make([]float64, tries)
	for i := range values {
		values[i] = measure()
	}
	return percentile(values, 50)
}

// await tests a condition at an interval until it holds, for up to ten minutes.
func await(t testing.TB, what string, pace time.Duration, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Minute); !condition(); time.Sleep(pace) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// process reads the memory and CPU time of a process from /proc.
type process struct {
	testing.TB
	pid int
}

func (p process) read(file string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.pid, file))
	harness.Check(p, err)
	return string(text)
}

func (p process) number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	harness.Check(p, err)
	return n
}

// mebibytes returns the value of a line of /proc/PID/status, such as VmRSS.
func (p process) mebibytes(line string) float64 {
	_, rest, _ := strings.Cut(p.read("status"), line+":")
	return p.number(strings.Fields(rest)[0]) / 1024
}

func (p process) cpuSeconds() float64 {
	const ticksPerSecond = 100
	_, rest, _ := strings.Cut(p.read("stat"), ") ")
	fields := strings.Fields(rest)
	return (p.number(fields[11]) + p.number(fields[12])) / ticksPerSecond
}

// percentOfCore returns how much CPU the process uses while act runs.
func (p process) percentOfCore(act func()) float64 {
	before := p.cpuSeconds()
	took := timed(act)
	return (p.cpuSeconds() - before) * 100 * 1000 / took
}
