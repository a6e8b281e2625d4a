// Package metrics keeps a head's figures over time. It writes them for Prometheus, and stores a sample of each minute
// in the history for the dashboard's trends.
package metrics

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// ContentType is the media type of an Exposition.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Exposition is a page in Prometheus's text format. It is written by hand, because the client libraries would add a
// millisecond or two to the start of every qsub.
type Exposition struct{ bytes.Buffer }

// Label is a label of a series.
type Label struct{ Name, Value string }

// Family adds a series to the metric that was last begun.
type Family func(value float64, labels ...Label)

func (e *Exposition) family(name, kind, help string) Family {
	fmt.Fprintf(&e.Buffer, "# HELP purser_%s %s\n# TYPE purser_%[1]s %[3]s\n", name, help, kind)
	return func(value float64, labels ...Label) { e.series(name, value, labels...) }
}

func (e *Exposition) series(name string, value float64, labels ...Label) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	pairs := make([]string, len(labels))
	for i, label := range labels {
		pairs[i] = label.Name + `="` + escape.Replace(label.Value) + `"`
	}
	if len(pairs) > 0 {
		name += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintf(&e.Buffer, "purser_%s %s\n", name, formatNumber(value))
}

func formatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// Gauge begins a gauge.
func (e *Exposition) Gauge(name, help string) Family { return e.family(name, "gauge", help) }

// Counter begins a counter, and adds _total to its name.
func (e *Exposition) Counter(name, help string) Family {
	return e.family(name+"_total", "counter", help)
}

// Histogram counts values in buckets. It is safe for concurrent use.
type Histogram struct {
	bounds []float64

	mu     sync.Mutex
	counts []int64
	sum    float64
}

// NewHistogram returns a Histogram whose buckets have some upper bounds, which must be in order.
func NewHistogram(bounds ...float64) *Histogram {
	return &Histogram{bounds: bounds, counts: make([]int64, len(bounds)+1)}
}

// Observe counts a value.
func (h *Histogram) Observe(value float64) {
	bucket, _ := slices.BinarySearch(h.bounds, value)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts[bucket]++
	h.sum += value
}

// Histogram adds a histogram with all of its series.
func (e *Exposition) Histogram(name, help string, h *Histogram) {
	e.family(name, "histogram", help)
	h.mu.Lock()
	defer h.mu.Unlock()
	var count int64
	for i, n := range h.counts {
		bound := "+Inf"
		count += n
		if i < len(h.bounds) {
			bound = formatNumber(h.bounds[i])
		}
		e.series(name+"_bucket", float64(count), Label{"le", bound})
	}
	e.series(name+"_sum", h.sum)
	e.series(name+"_count", float64(count))
}

// Bit returns 1 for true and 0 for false.
func Bit(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
