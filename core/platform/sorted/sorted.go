// Package sorted is an ordered map whose clones share structure, which makes
// snapshots cheap and iteration deterministic.
package sorted

import "iter"

// Map is an ordered map. It allows one writer, and a clone that nobody writes may have any number of readers.
//
// It is an interface to keep the build short. Go compiles the methods of a generic struct again for each kind of Map,
// in every package that can see one. That would add about two seconds to each package that imports state.
type Map[K, V any] interface {
	// Clone returns an independent copy in constant time. It counts as a write to the original.
	Clone() Map[K, V]
	// Len returns the number of keys.
	Len() int
	// Get returns the value of a key, or the zero value if the key is absent.
	Get(key K) V
	// Lookup is Get that also tells whether the key is present.
	Lookup(key K) (V, bool)
	// Set adds or replaces a key.
	Set(key K, value V)
	// Delete removes a key if it is present.
	Delete(key K)
	// First returns the lowest key and its value.
	First() (K, V, bool)
	// Floor returns the highest key that is not above limit.
	Floor(limit K) (key K, found bool)
	// All iterates in key order. The map must not change meanwhile.
	All() iter.Seq2[K, V]
	// Keys iterates over the keys in order.
	Keys() iter.Seq[K]
	// Values iterates over the values in the order of their keys.
	Values() iter.Seq[V]
	// From iterates from the first key that is not below start.
	From(start K) iter.Seq2[K, V]
}

// NewMap returns an empty map ordered by compare.
func NewMap[K, V any](compare func(a, b K) int) Map[K, V] {
	return &tree[K, V]{compare: compare, owner: new(owner)}
}
