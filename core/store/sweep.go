package store

import (
	"cmp"
	"errors"
	"iter"
	"os"
	"slices"

	"purser/core/model"
)

// sweep drops the blobs that neither a snapshot's view nor a later entry has named. It
// looks at every job, and so waits until much has been added, or many have ended.
func (b *blobs) sweep(view *View) error {
	due := b.sweepDue.Swap(false)
	if !due && b.held() < 2*b.sweptBytes && 2*(view.Ended-b.sweptEnds) < int64(view.Jobs.Len()) {
		return nil
	}
	b.sweeping.Lock()
	defer b.sweeping.Unlock()
	// The emptiest go first, and make room for the copies from the rest.
	sparse := b.mark(view.Jobs.Hashes(), false)
	slices.SortFunc(sparse, func(a, b sparsePack) int { return cmp.Compare(a.usedBytes, b.usedBytes) })
	for len(sparse) > 0 {
		const groupBytes = 16 << 20
		count, copied := 1, sparse[0].usedBytes
		for ; count < len(sparse) && copied+sparse[count].usedBytes <= groupBytes && (copied > 0) == (sparse[count].usedBytes > 0); count++ {
			copied += sparse[count].usedBytes
		}
		if free, err := freeSpace(b.dir); err != nil || copied > 0 && free < copied+reserve {
			return err
		} else if err := b.drop(sparse[:count]); err != nil {
			return err
		}
		sparse = sparse[count:]
	}
	b.sweptBytes, b.sweptEnds = b.held(), view.Ended
	return nil
}

func (b *blobs) drop(packs []sparsePack) (err error) {
	for i := 0; i < len(packs) && err == nil; i++ {
		err = b.empty(packs[i])
	}
	if err = cmp.Or(err, b.seal()); err != nil {
		return err
	}
	for _, p := range packs {
		b.mu.Lock()
		delete(b.packs, p.number)
		b.mu.Unlock()
		err = errors.Join(err, p.file.Close(), os.Remove(packPath(b.dir, p.number)))
	}
	return err
}

func (b *blobs) held() (size int64) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, p := range b.packs {
		size += p.size
	}
	return size
}

// sparsePack is one that is mostly unused, or small.
type sparsePack struct {
	*pack
	// used is the blobs that the snapshot names.
	used                   map[place]bool
	usedBytes, unusedBytes int64
}

// mark finds the sparse packs. Those begun since the last snapshot began cannot be swept yet, and are included only if asked for.
func (b *blobs) mark(hashes iter.Seq[model.Hash], withNewest bool) (sparse []sparsePack) {
	offsets := map[uint32][]place{}
	for hash := range hashes {
		b.mu.RLock()
		at := b.places[digestOf(hash)]
		b.mu.RUnlock()
		offsets[at.pack] = append(offsets[at.pack], at)
	}
	// Sorting takes long, and commits need the lock.
	for number, places := range offsets {
		slices.SortFunc(places, func(a, b place) int { return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.size, b.size)) })
		offsets[number] = slices.Compact(places)
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	for number, p := range b.packs {
		var used int64
		places := offsets[number]
		for _, at := range places {
			used += int64(at.size)
		}
		// Small ones are merged, because each keeps a file open.
		const small = 1 << 20
		if number > b.snapshotted && !withNewest || 2*used > p.size && p.size > small {
			continue
		}
		kept := make(map[place]bool, len(places))
		for _, at := range places {
			kept[at] = true
		}
		sparse = append(sparse, sparsePack{p, kept, used, p.size - used})
	}
	return sparse
}

// empty moves what is wanted of a pack to the open one, and forgets the rest.
func (b *blobs) empty(p sparsePack) (err error) {
	table := pack{number: p.number, file: p.file}
	unreadable := table.readTable(func(d digest, at place) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if err != nil || b.places[d] != at {
			return
		}
		if p.used[at] || b.recent[d] {
			var data []byte
			if data, err = b.read(d); err == nil {
				b.unwritten[d] = data
				err = b.flush()
				delete(b.unwritten, d) // If it is still there, so is the old copy.
			}
			return
		}
		delete(b.places, d)
	})
	return cmp.Or(err, unreadable)
}
