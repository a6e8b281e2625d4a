// Package sorted is an ordered map whose clones share structure, which makes
// snapshots cheap and iteration deterministic.
package sorted

import (
	"iter"

	"github.com/tidwall/btree"
)

type entry[K, V any] struct {
	key   K
	value V
}

// Map has one writer. A clone that nobody writes may have any number of readers.
type Map[K, V any] struct {
	tree tree[entry[K, V]]
}

// tree hides the B-tree's type, all of whose methods would otherwise be compiled anew for each kind of Map in each package that can see one.
type tree[E any] interface {
	Len() int
	Get(E) (E, bool)
	Set(E) (E, bool)
	Delete(E) (E, bool)
	Min() (E, bool)
	Scan(func(E) bool)
	Ascend(E, func(E) bool)
	Descend(E, func(E) bool)
	clone() tree[E]
}

type bTree[E any] struct{ *btree.BTreeG[E] }

func (t bTree[E]) clone() tree[E] { return bTree[E]{t.Copy()} }

// NewMap returns an empty map ordered by compare.
func NewMap[K, V any](compare func(a, b K) int) Map[K, V] {
	less := func(a, b entry[K, V]) bool { return compare(a.key, b.key) < 0 }
	// Narrow nodes, because the first write after each clone copies a whole path.
	return Map[K, V]{bTree[entry[K, V]]{btree.NewBTreeGOptions(less, btree.Options{Degree: 12, NoLocks: true})}}
}

// Clone takes constant time. It counts as a write to m.
func (m Map[K, V]) Clone() Map[K, V] { return Map[K, V]{m.tree.clone()} }

// Len is the number of keys.
func (m Map[K, V]) Len() int { return m.tree.Len() }

// Get returns the zero value for an absent key.
func (m Map[K, V]) Get(key K) V {
	found, _ := m.tree.Get(entry[K, V]{key: key})
	return found.value
}

// Lookup also tells whether the key is present.
func (m Map[K, V]) Lookup(key K) (V, bool) {
	found, ok := m.tree.Get(entry[K, V]{key: key})
	return found.value, ok
}

// Set adds or replaces a key.
func (m Map[K, V]) Set(key K, value V) { m.tree.Set(entry[K, V]{key, value}) }

// Delete removes a key if it is present.
func (m Map[K, V]) Delete(key K) { m.tree.Delete(entry[K, V]{key: key}) }

// First returns the lowest key.
func (m Map[K, V]) First() (K, V, bool) {
	first, ok := m.tree.Min()
	return first.key, first.value, ok
}

// Floor returns the highest key that is not above limit.
func (m Map[K, V]) Floor(limit K) (key K, found bool) {
	m.tree.Descend(entry[K, V]{key: limit}, func(e entry[K, V]) bool {
		key, found = e.key, true
		return false
	})
	return key, found
}

// All iterates in key order. The map must not change meanwhile.
func (m Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		m.tree.Scan(func(e entry[K, V]) bool { return yield(e.key, e.value) })
	}
}

// Keys is All without the values.
func (m Map[K, V]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		m.tree.Scan(func(e entry[K, V]) bool { return yield(e.key) })
	}
}

// Values is All without the keys.
func (m Map[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		m.tree.Scan(func(e entry[K, V]) bool { return yield(e.value) })
	}
}

// From iterates from the first key that is not below start.
func (m Map[K, V]) From(start K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		m.tree.Ascend(entry[K, V]{key: start}, func(e entry[K, V]) bool { return yield(e.key, e.value) })
	}
}
