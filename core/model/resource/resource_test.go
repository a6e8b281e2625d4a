package resource

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSizesAndDurations(t *testing.T) {
	sizes := map[string]int64{
		"4096": 4096, "4gb": 4 << 30, "4G": 4 << 30, "4GiB": 4 << 30, "1.5gb": 3 << 29, "2097152K": 2 << 30,
		"2mw": 16 << 20,
	}
	for text, want := range sizes {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("size %q is %d, %v", text, got, err)
		}
	}
	durations := map[string]int64{
		"90": 90, "1:00": 60, "0:90:90": 5490, "2:00:00:00": 172800, "1-00:00:00": 86400, "2h": 7200, "1d2h": 93600,
	}
	for text, want := range durations {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("duration %q is %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "1,5", "lots", "99999999999999999999pb", "1::"} {
		_, sizeErr := ParseSize(text)
		_, timeErr := ParseDuration(text)
		if sizeErr == nil || timeErr == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestSetsAgreeWithMaps(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	random := func() (set Set, members map[int]bool) {
		members = map[int]bool{}
		for range rng.IntN(5) {
			low := rng.IntN(30)
			high := low + rng.IntN(5)
			set = set.Union(Range(low, high))
			for n := low; n <= high; n++ {
				members[n] = true
			}
		}
		return set, members
	}
	for range 2000 {
		a, inA := random()
		b, inB := random()
		sorted := slices.Sorted(maps.Keys(inA))
		var reread Set
		if err := reread.UnmarshalText([]byte(a.String())); err != nil {
			t.Fatal(a, err)
		}
		if !slices.Equal(slices.Collect(reread.All()), sorted) {
			t.Fatalf("%v is read back as %v, not %v", a, reread, sorted)
		}
		if !slices.Equal(slices.Collect(a.Lowest(3).All()), sorted[:min(3, len(sorted))]) {
			t.Fatalf("the lowest three of %v are %v", a, a.Lowest(3))
		}
		for n := range 36 {
			if a.Union(b).Has(n) != (inA[n] || inB[n]) || a.Minus(b).Has(n) != (inA[n] && !inB[n]) ||
				a.Intersect(b).Has(n) != (inA[n] && inB[n]) {
				t.Fatal(a, b, n)
			}
		}
	}
}
