package sorted

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// pair is a Map and a built-in map that have been given the same changes.
type pair struct {
	sorted Map[int, int]
	want   map[int]int
}

func (p pair) check(t *testing.T, probe int) {
	t.Helper()
	keys := slices.Sorted(maps.Keys(p.want))
	if !slices.Equal(slices.Collect(p.sorted.Keys()), keys) || p.sorted.Len() != len(keys) {
		t.Fatalf("the map has %d keys, which are not the %d that it was given", p.sorted.Len(), len(keys))
	}
	if !maps.Equal(maps.Collect(p.sorted.All()), p.want) {
		t.Fatal("the values differ")
	}
	position, present := slices.BinarySearch(keys, probe)
	if value, found := p.sorted.Lookup(probe); found != present || value != p.want[probe] {
		t.Fatalf("Lookup(%d) = %d, %v", probe, value, found)
	}
	var following []int
	for key := range p.sorted.From(probe) {
		if len(following) == 40 {
			break
		}
		following = append(following, key)
	}
	if !slices.Equal(following, keys[position:min(position+40, len(keys))]) {
		t.Fatalf("From(%d) = %v", probe, following)
	}
	if !present {
		position--
	}
	if key, found := p.sorted.Floor(probe); found != (position >= 0) || found && key != keys[position] {
		t.Fatalf("Floor(%d) = %d, %v", probe, key, found)
	}
	if key, _, found := p.sorted.First(); found != (len(keys) > 0) || found && key != keys[0] {
		t.Fatalf("First() = %d, %v", key, found)
	}
}

func TestAMapAndItsClonesAgreeWithBuiltInMaps(t *testing.T) {
	for seed, keys := range []int{30, 700, 9000} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		pairs := []pair{{NewMap[int, int](cmp.Compare), map[int]int{}}}
		for round := range 24 {
			// The first map grows, and then shrinks. Its clones are changed too.
			for _, p := range []pair{pairs[0], pairs[random.IntN(len(pairs))]} {
				for step := range keys / 3 {
					key := random.IntN(keys)
					if random.IntN(24) < round {
						p.sorted.Delete(key)
						delete(p.want, key)
					} else {
						p.sorted.Set(key, step)
						p.want[key] = step
					}
				}
				p.check(t, random.IntN(keys))
			}
			pairs = append(pairs, pair{pairs[0].sorted.Clone(), maps.Clone(pairs[0].want)})
		}
		for _, p := range pairs {
			p.check(t, random.IntN(keys))
			for key := range p.want {
				p.sorted.Delete(key)
				delete(p.want, key)
			}
			p.check(t, 0)
		}
	}
}
