package raftlog

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"purser/core/platform/json"
	"purser/core/state"
)

// The files in testdata are log entries and snapshot lines that the first release wrote. To see the speed of
// core/platform/json on them:
//
//	go test ./core/store/raftlog -run XXX -bench . -benchmem

// measure runs a benchmark of some work. It also reports the CPU time, which a busy machine disturbs less.
func measure(b *testing.B, name string, work func() error) {
	cpuNanos := func() int64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It cannot fail with these arguments.
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	b.Run(name, func(b *testing.B) {
		start := cpuNanos()
		for b.Loop() {
			if err := work(); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(cpuNanos()-start)/float64(b.N), "cpu-ns/op")
	})
}

func readTestdata(b *testing.B, name string) []byte {
	text, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	if err != nil {
		b.Fatal(err)
	}
	return text
}

func BenchmarkEntry(b *testing.B) {
	for _, name := range []string{"submit", "end"} {
		e := entry{Format: state.LatestFormat}
		if err := json.Unmarshal(readTestdata(b, "entry-"+name), &e); err != nil {
			b.Fatal(err)
		}
		data, err := e.encode()
		if err != nil {
			b.Fatal(err)
		}
		measure(b, name+"/encode", func() error {
			_, err := e.encode()
			return err
		})
		measure(b, name+"/decode", func() error {
			_, err := decodeEntry(data)
			return err
		})
	}
}

// repeatingReader returns some text over and over.
type repeatingReader struct {
	text   []byte
	offset int
}

func (r *repeatingReader) Read(buf []byte) (int, error) {
	n := copy(buf, r.text[r.offset:])
	r.offset = (r.offset + n) % len(r.text)
	return n, nil
}

func BenchmarkSnapshotLine(b *testing.B) {
	for _, name := range []string{"packed", "job"} {
		in := bufio.NewReader(&repeatingReader{text: readTestdata(b, "line-"+name)})
		var line snapshotLine
		decode := func() error {
			line = snapshotLine{}
			return readLine(in, &line)
		}
		if err := decode(); err != nil {
			b.Fatal(err)
		}
		out := json.NewEncoder(io.Discard)
		measure(b, name+"/encode", func() error { return out.Encode(&line) })
		measure(b, name+"/decode", decode)
	}
}
