package resource

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

// Amount is a quantity of a counted resource.
type Amount struct {
	Name string `json:"name"`
	N    int64  `json:"n"`
}

// Bundle is a quantity of each counted resource. It is never changed in place.
type Bundle struct {
	Cores int64 `json:"cores,omitempty"`
	Mem   int64 `json:"mem,omitempty"`
	GPUs  int64 `json:"gpus,omitempty"`
	// Other is sorted by name and holds no zeros, so equal bundles look equal.
	Other []Amount `json:"other,omitempty"`
}

// Get returns the amount of one resource.
func (b Bundle) Get(name string) int64 {
	switch name {
	case Cores:
		return b.Cores
	case Mem:
		return b.Mem
	case GPUs:
		return b.GPUs
	}
	if i, found := b.search(name); found {
		return b.Other[i].N
	}
	return 0
}

func (b Bundle) search(name string) (int, bool) {
	return slices.BinarySearchFunc(b.Other, name, func(a Amount, name string) int { return cmp.Compare(a.Name, name) })
}

// With returns the bundle with one amount replaced.
func (b Bundle) With(name string, n int64) Bundle {
	switch name {
	case Cores:
		b.Cores = n
	case Mem:
		b.Mem = n
	case GPUs:
		b.GPUs = n
	default:
		i, found := b.search(name)
		if !found && n == 0 {
			return b
		}
		before := b.Other[:i]
		after := b.Other[i:]
		if found {
			after = after[1:]
		}
		var amount []Amount
		if n != 0 {
			amount = []Amount{{name, n}}
		}
		b.Other = slices.Concat(before, amount, after)
	}
	return b
}

// Plus returns b with other added a number of times, which may be negative.
func (b Bundle) Plus(other Bundle, times int64) Bundle {
	b.Cores += other.Cores * times
	b.Mem += other.Mem * times
	b.GPUs += other.GPUs * times
	for _, amount := range other.Other {
		b = b.With(amount.Name, b.Get(amount.Name)+amount.N*times)
	}
	return b
}

// Max returns the larger amount of each resource, for bundles that hold nothing negative.
func (b Bundle) Max(other Bundle) Bundle {
	b.Cores = max(b.Cores, other.Cores)
	b.Mem = max(b.Mem, other.Mem)
	b.GPUs = max(b.GPUs, other.GPUs)
	for _, amount := range other.Other {
		if amount.N > b.Get(amount.Name) {
			b = b.With(amount.Name, amount.N)
		}
	}
	return b
}

// Min returns the smaller amount of each resource, for bundles that hold nothing negative.
func (b Bundle) Min(other Bundle) Bundle {
	b.Cores = min(b.Cores, other.Cores)
	b.Mem = min(b.Mem, other.Mem)
	b.GPUs = min(b.GPUs, other.GPUs)
	for _, amount := range b.Other {
		if n := other.Get(amount.Name); n < amount.N {
			b = b.With(amount.Name, n)
		}
	}
	return b
}

// All iterates over the amounts that are not zero.
func (b Bundle) All() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for _, amount := range [...]Amount{{Cores, b.Cores}, {Mem, b.Mem}, {GPUs, b.GPUs}} {
			if amount.N != 0 && !yield(amount.Name, amount.N) {
				return
			}
		}
		for _, amount := range b.Other {
			if !yield(amount.Name, amount.N) {
				return
			}
		}
	}
}

// Equal tells whether two bundles have the same amounts.
func (b Bundle) Equal(other Bundle) bool {
	return b.Cores == other.Cores && b.Mem == other.Mem && b.GPUs == other.GPUs && slices.Equal(b.Other, other.Other)
}

// FitsIn returns how many times b fits in room, and the resource that runs out first.
func (b Bundle) FitsIn(room Bundle) (times int64, scarcest string) {
	times = math.MaxInt64
	for name, n := range b.All() {
		if fit := max(room.Get(name), 0) / n; fit < times {
			times = fit
			scarcest = name
		}
	}
	return times, scarcest
}
