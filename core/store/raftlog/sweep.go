package raftlog

import (
	"cmp"
	"errors"
	"iter"
	"os"
	"slices"

	"purser/core/model"
)

// sparsePack is a pack that is worth rewriting, because it is mostly unused or small.
type sparsePack struct {
	*pack
	// used has the blobs in it that a job refers to.
	used        map[location]bool
	usedBytes   int64
	unusedBytes int64
}

// sweep drops the blobs that neither a snapshot's view nor a later log entry refers to. It reads every job, so it
// does nothing until the packs have doubled in size, many jobs have ended, or sweepDue is set.
func (b *blobStore) sweep(view *View) error {
	due := b.sweepDue.Swap(false)
	hasDoubled := b.totalSize() >= 2*b.sweptBytes
	manyEnded := 2*(view.Ended-b.sweptEnded) >= int64(view.Jobs.Len())
	if !due && !hasDoubled && !manyEnded {
		return nil
	}
	b.sweepMu.Lock()
	defer b.sweepMu.Unlock()
	// The emptiest packs go first, which makes room for the copies from the others.
	sparse := b.findSparse(view.Hashes(), false)
	slices.SortFunc(sparse, func(a, b sparsePack) int { return cmp.Compare(a.usedBytes, b.usedBytes) })
	for len(sparse) > 0 {
		count, toCopy := nextGroup(sparse)
		free, err := freeSpace(b.dir)
		if err != nil {
			return err
		}
		if toCopy > 0 && free < toCopy+diskReserve {
			return nil
		}
		if err := b.compact(sparse[:count]); err != nil {
			return err
		}
		sparse = sparse[count:]
	}
	b.sweptBytes = b.totalSize()
	b.sweptEnded = view.Ended
	return nil
}

// nextGroup returns how many of the first packs to compact together, and how many bytes that copies. Packs with
// nothing to copy make a group of their own, so that they are dropped even on a full disk.
func nextGroup(sparse []sparsePack) (count int, toCopy int64) {
	const maxGroupBytes = 16 << 20
	toCopy = sparse[0].usedBytes
	for count = 1; count < len(sparse); count++ {
		next := sparse[count].usedBytes
		if toCopy+next > maxGroupBytes || (toCopy > 0) != (next > 0) {
			break
		}
		toCopy += next
	}
	return count, toCopy
}

// compact copies the used blobs of some packs to a new pack, seals that, and removes the old ones.
func (b *blobStore) compact(packs []sparsePack) error {
	var moveErr error
	for _, p := range packs {
		moveErr = b.moveUsed(p)
		if moveErr != nil {
			break
		}
	}
	// The index already points to the copies that were made, so they are sealed even after an error.
	sealErr := b.seal()
	if moveErr != nil {
		return moveErr
	}
	if sealErr != nil {
		return sealErr
	}
	var errs []error
	for _, p := range packs {
		b.mu.Lock()
		delete(b.packs, p.number)
		b.mu.Unlock()
		errs = append(errs, p.file.Close(), os.Remove(packPath(b.dir, p.number)))
	}
	return errors.Join(errs...)
}

// findSparse returns the sparse packs, given the blobs that are in use. A pack that was begun after the last snapshot
// began cannot be swept yet, and is included only if includeNew is set.
func (b *blobStore) findSparse(inUse iter.Seq[model.Hash], includeNew bool) []sparsePack {
	// Small packs are merged, because each keeps a file open.
	const smallPack = 1 << 20
	byPack := b.locationsByPack(inUse)
	b.mu.RLock()
	defer b.mu.RUnlock()
	var sparse []sparsePack
	for number, p := range b.packs {
		if number > b.snapshotPack && !includeNew {
			continue
		}
		var usedBytes int64
		for _, at := range byPack[number] {
			usedBytes += int64(at.size)
		}
		if 2*usedBytes > p.size && p.size > smallPack {
			continue
		}
		used := make(map[location]bool, len(byPack[number]))
		for _, at := range byPack[number] {
			used[at] = true
		}
		sparse = append(sparse, sparsePack{pack: p, used: used, usedBytes: usedBytes, unusedBytes: p.size - usedBytes})
	}
	return sparse
}

// locationsByPack returns the distinct locations of some blobs. It holds mu only briefly, because commits need it.
func (b *blobStore) locationsByPack(hashes iter.Seq[model.Hash]) map[uint32][]location {
	byPack := map[uint32][]location{}
	for hash := range hashes {
		b.mu.RLock()
		at := b.index[digestOf(hash)]
		b.mu.RUnlock()
		byPack[at.pack] = append(byPack[at.pack], at)
	}
	for number, locations := range byPack {
		slices.SortFunc(locations, func(a, b location) int {
			return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.size, b.size))
		})
		byPack[number] = slices.Compact(locations)
	}
	return byPack
}

// moveUsed copies the used blobs of a pack to the open pack, and takes the others out of the index.
func (b *blobStore) moveUsed(p sparsePack) error {
	var moveErr error
	// readTable sets the size, which others read, so it is given a pack of its own.
	reader := pack{number: p.number, file: p.file}
	readErr := reader.readTable(func(d digest, at location) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if moveErr != nil || b.index[d] != at {
			return
		}
		if p.used[at] || b.readded[d] {
			moveErr = b.copyToOpenPack(d)
		} else {
			delete(b.index, d)
		}
	})
	if moveErr != nil {
		return moveErr
	}
	return readErr
}

// copyToOpenPack writes a blob again, and points the index to the copy. The caller holds mu.
func (b *blobStore) copyToOpenPack(d digest) error {
	data, err := b.read(d)
	if err != nil {
		return err
	}
	b.unwritten[d] = data
	err = b.flush()
	// If the write failed, the index still points to the old copy.
	delete(b.unwritten, d)
	return err
}

// isWorthSweeping tells whether a sweep would free enough space to pay for the snapshot that it needs.
func (b *blobStore) isWorthSweeping(view *View) bool {
	const (
		minGain    = 16 << 20
		enoughGain = 256 << 20
	)
	total := b.totalSize()
	if total < minGain {
		return false
	}
	var unused int64
	for _, p := range b.findSparse(view.Hashes(), true) {
		unused += p.unusedBytes
	}
	return unused >= min(max(total/4, minGain), enoughGain)
}
