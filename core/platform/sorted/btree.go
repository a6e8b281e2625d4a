package sorted

import "iter"

// Nodes are narrow, because the first write after each clone copies a whole path.
const (
	minEntries = 11
	maxEntries = 2*minEntries + 1
)

// owner marks the nodes that one tree alone has, and may change in place. It has a size so that each has its own
// address.
type owner byte

// tree implements Map as a copy-on-write B-tree. It is not from a library, because compiling a general B-tree for each
// kind of Map takes much longer.
type tree[K, V any] struct {
	root    *node[K, V]
	size    int
	compare func(a, b K) int
	owner   *owner
}

type entry[K, V any] struct {
	key   K
	value V
}

type node[K, V any] struct {
	owner   *owner
	entries []entry[K, V]
	// children is nil in a leaf. Otherwise children[i] has the keys below entries[i], and the last has the rest.
	children []*node[K, V]
}

func (t *tree[K, V]) Clone() Map[K, V] {
	clone := *t
	clone.owner = new(owner)
	t.owner = new(owner)
	return &clone
}

func (t *tree[K, V]) Len() int { return t.size }

// search returns the position of the first entry that is not below key.
func search[K, V any](t *tree[K, V], n *node[K, V], key K) (position int, found bool) {
	low := 0
	high := len(n.entries)
	for low < high {
		middle := (low + high) / 2
		order := t.compare(n.entries[middle].key, key)
		switch {
		case order == 0:
			return middle, true
		case order < 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, false
}

// child is nil in a leaf.
func child[K, V any](n *node[K, V], i int) *node[K, V] {
	if n.children == nil {
		return nil
	}
	return n.children[i]
}

func (t *tree[K, V]) Get(key K) V {
	value, _ := t.Lookup(key)
	return value
}

func (t *tree[K, V]) Lookup(key K) (value V, found bool) {
	for n := t.root; n != nil; {
		i, found := search(t, n, key)
		if found {
			return n.entries[i].value, true
		}
		n = child(n, i)
	}
	return value, false
}

func (t *tree[K, V]) First() (key K, value V, found bool) {
	n := t.root
	if n == nil {
		return key, value, false
	}
	for n.children != nil {
		n = n.children[0]
	}
	return n.entries[0].key, n.entries[0].value, true
}

func (t *tree[K, V]) Floor(limit K) (key K, found bool) {
	for n := t.root; n != nil; {
		i, equal := search(t, n, limit)
		if equal {
			return n.entries[i].key, true
		}
		if i > 0 {
			key = n.entries[i-1].key
			found = true
		}
		n = child(n, i)
	}
	return key, found
}

func (t *tree[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { walk(t.root, yield) }
}

func (t *tree[K, V]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		walk(t.root, func(key K, _ V) bool { return yield(key) })
	}
}

func (t *tree[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		walk(t.root, func(_ K, value V) bool { return yield(value) })
	}
}

func (t *tree[K, V]) From(start K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { walkFrom(t, t.root, start, yield) }
}

// walk returns false if yield has asked it to stop.
func walk[K, V any](n *node[K, V], yield func(K, V) bool) bool {
	return n == nil || walk(child(n, 0), yield) && walkEntries(n, 0, yield)
}

// walkEntries visits the entries from a position on, and the child after each.
func walkEntries[K, V any](n *node[K, V], from int, yield func(K, V) bool) bool {
	for i := from; i < len(n.entries); i++ {
		if !yield(n.entries[i].key, n.entries[i].value) {
			return false
		}
		if n.children != nil && !walk(n.children[i+1], yield) {
			return false
		}
	}
	return true
}

func walkFrom[K, V any](t *tree[K, V], n *node[K, V], start K, yield func(K, V) bool) bool {
	if n == nil {
		return true
	}
	i, found := search(t, n, start)
	if !found && !walkFrom(t, child(n, i), start, yield) {
		return false
	}
	return walkEntries(n, i, yield)
}

// writable returns the node in a slot, after replacing it by a copy if another tree may share it.
func writable[K, V any](t *tree[K, V], slot **node[K, V]) *node[K, V] {
	if old := *slot; old.owner != t.owner {
		*slot = &node[K, V]{owner: t.owner, entries: copyOf(old.entries), children: copyOf(old.children)}
	}
	return *slot
}

func (t *tree[K, V]) Set(key K, value V) {
	if t.root == nil {
		t.root = &node[K, V]{owner: t.owner}
	}
	setBelow(t, writable(t, &t.root), entry[K, V]{key, value})
	if len(t.root.entries) > maxEntries {
		t.root = &node[K, V]{owner: t.owner, children: []*node[K, V]{t.root}}
		split(t, t.root, 0)
	}
}

// setBelow may leave n with one entry too many.
func setBelow[K, V any](t *tree[K, V], n *node[K, V], e entry[K, V]) {
	i, found := search(t, n, e.key)
	switch {
	case found:
		n.entries[i] = e
	case n.children == nil:
		n.entries = insertAt(n.entries, i, e)
		t.size++
	default:
		setBelow(t, writable(t, &n.children[i]), e)
		if len(n.children[i].entries) > maxEntries {
			split(t, n, i)
		}
	}
}

// split replaces a child by its two halves. Each is a copy, so that neither keeps spare room.
func split[K, V any](t *tree[K, V], parent *node[K, V], i int) {
	full := parent.children[i]
	middle := len(full.entries) / 2
	left := &node[K, V]{owner: t.owner, entries: copyOf(full.entries[:middle])}
	right := &node[K, V]{owner: t.owner, entries: copyOf(full.entries[middle+1:])}
	if full.children != nil {
		left.children = copyOf(full.children[:middle+1])
		right.children = copyOf(full.children[middle+1:])
	}
	parent.entries = insertAt(parent.entries, i, full.entries[middle])
	parent.children[i] = left
	parent.children = insertAt(parent.children, i+1, right)
}

func (t *tree[K, V]) Delete(key K) {
	if t.root == nil {
		return
	}
	removeBelow(t, writable(t, &t.root), key)
	if len(t.root.entries) == 0 {
		t.root = child(t.root, 0)
	}
}

// removeBelow may leave n with one entry too few.
func removeBelow[K, V any](t *tree[K, V], n *node[K, V], key K) {
	i, found := search(t, n, key)
	if n.children == nil {
		if found {
			n.entries = deleteAt(n.entries, i)
			t.size--
		}
		return
	}
	if found {
		// The entry before it, which is in a leaf, moves up to take its place.
		leaf := n.children[i]
		for leaf.children != nil {
			leaf = leaf.children[len(leaf.entries)]
		}
		n.entries[i] = leaf.entries[len(leaf.entries)-1]
		key = n.entries[i].key
	}
	removeBelow(t, writable(t, &n.children[i]), key)
	if len(n.children[i].entries) < minEntries {
		rebalance(t, n, max(i-1, 0))
	}
}

// rebalance merges a child with the next one, and splits them again if that is too much for one node.
func rebalance[K, V any](t *tree[K, V], parent *node[K, V], i int) {
	left := writable(t, &parent.children[i])
	right := parent.children[i+1]
	left.entries = append(append(left.entries, parent.entries[i]), right.entries...)
	left.children = append(left.children, right.children...)
	parent.entries = deleteAt(parent.entries, i)
	parent.children = deleteAt(parent.children, i+1)
	if len(left.entries) > maxEntries {
		split(t, parent, i)
	}
}

// copyOf leaves room for one more element, because a node is copied in order to be changed. It keeps nil.
func copyOf[E any](list []E) []E {
	if list == nil {
		return nil
	}
	return append(make([]E, 0, len(list)+1), list...)
}

// insertAt and deleteAt compile to much less than their general forms in package slices.
func insertAt[E any](list []E, i int, element E) []E {
	list = append(list, element)
	copy(list[i+1:], list[i:])
	list[i] = element
	return list
}

func deleteAt[E any](list []E, i int) []E {
	last := len(list) - 1
	copy(list[i:], list[i+1:])
	clear(list[last:])
	return list[:last]
}
