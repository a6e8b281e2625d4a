package system

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"purser/core/platform/syncx"
)

// TuneGC adjusts the garbage collector each second until ctx ends. It gives a small heap more room between collections
// than Go would, and a large one less. It does nothing if GOGC is set.
func TuneGC(ctx context.Context) {
	const (
		headroom   = 320 << 20
		minPercent = 40
		maxPercent = 400
	)
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	current := 0
	for ctx.Err() == nil {
		metrics.Read(samples)
		live := samples[0].Value.Uint64()
		percent := int(100*headroom/(live+1)) / 10 * 10
		percent = min(max(percent, minPercent), maxPercent)
		if percent != current {
			debug.SetGCPercent(percent)
			current = percent
		}
		syncx.Sleep(ctx, time.Second)
	}
}
