package system

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// TendHeap gives a small heap more room between collections than Go would, and a large one less. GOGC overrules it.
func TendHeap(ctx context.Context) {
	const room, leastPercent, mostPercent = 320 << 20, 40, 400
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for set := 0; ctx.Err() == nil && os.Getenv("GOGC") == ""; Pause(ctx, time.Second) {
		metrics.Read(live)
		if percent := min(max(int(100*room/(live[0].Value.Uint64()+1))/10*10, leastPercent), mostPercent); percent != set {
			debug.SetGCPercent(percent)
			set = percent
		}
	}
}
