package raftlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/model"
	"purser/core/platform/system"
)

// digest is a blob's hash as bytes. Unlike a string, it has no pointer for the garbage collector to follow.
type digest [sha256.Size]byte

func digestOf(hash model.Hash) digest {
	var text [hashLength]byte
	copy(text[:], hash)
	var d digest
	_, _ = hex.Decode(d[:], text[:]) // A malformed hash gives a digest that no blob has.
	return d
}

func (d digest) hash() model.Hash { return model.Hash(hex.EncodeToString(d[:])) }

// location says where in which pack a blob is.
type location struct {
	offset int64
	size   uint32
	pack   uint32
}

// blobStore keeps the jobs' scripts and environments in pack files, so that they are neither in memory nor in
// snapshots. A blob is appended without a sync, because the log has it until the next snapshot seals its pack.
type blobStore struct {
	dir string
	log *slog.Logger
	// sweepMu is held by a sweep. Whoever reads the blobs of an old view holds it for reading, to keep them in place.
	sweepMu sync.RWMutex
	// sweepDue makes the next snapshot sweep, however little has changed.
	sweepDue atomic.Bool

	// mu guards the fields in this group.
	mu    sync.RWMutex
	index map[digest]location
	packs map[uint32]*pack
	// open is the pack that takes new blobs. It is nil until there is a blob to put in it.
	open *pack
	// lastPack is the highest number that a pack has been given.
	lastPack uint32
	// snapshotPack is what lastPack was when the last snapshot began. That snapshot knows no blob of a later pack.
	snapshotPack uint32
	// lastIndexedPack is the highest number of a pack that has a blob.
	lastIndexedPack uint32
	// readded has the blobs that were stored already, and have been added again since the last snapshot began.
	readded map[digest]bool
	// unwritten has the blobs that are in the log and could not be written to a pack, as on a full disk.
	unwritten map[digest][]byte
	// failedAt is when such a write last failed.
	failedAt time.Time
	// damaged has the blobs that do not match their hash. Such a blob is stored afresh if it is added again.
	damaged map[digest]bool

	// The fields in this group are used only by snapshots, of which Raft takes one at a time.
	// unsealed has the packs that take no more blobs and have yet to be sealed.
	unsealed []*pack
	// syncErr is set for good once a pack could not be synced.
	syncErr error
	// sweptBytes is the size of all packs after the last sweep, and sweptEnded is how many jobs had ended by then.
	sweptBytes int64
	sweptEnded int64
}

// openBlobStore indexes the sealed packs in a directory. It removes the others, whose blobs come back with the log.
// After an error the result must still be closed.
func openBlobStore(dir string, log *slog.Logger) (*blobStore, error) {
	b := &blobStore{
		dir:       dir,
		log:       log,
		index:     map[digest]location{},
		packs:     map[uint32]*pack{},
		readded:   map[digest]bool{},
		unwritten: map[digest][]byte{},
		damaged:   map[digest]bool{},
	}
	if err := system.MakeDir(dir, 0o700); err != nil {
		return b, err
	}
	if err := system.SyncDir(filepath.Dir(dir)); err != nil {
		return b, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return b, err
	}
	for _, file := range files {
		if err := b.loadFile(file.Name()); err != nil {
			return b, err
		}
	}
	return b, nil
}

// loadFile indexes a sealed pack, removes an unsealed one, and ignores any other file.
func (b *blobStore) loadFile(name string) error {
	if filepath.Ext(name) == openSuffix {
		return os.Remove(filepath.Join(b.dir, name))
	}
	number, err := strconv.ParseUint(name, 10, 32)
	if err != nil {
		return nil
	}
	p, err := openPack(b.dir, uint32(number), b.setLocation)
	if err != nil {
		return err
	}
	b.packs[p.number] = p
	b.lastPack = max(b.lastPack, p.number)
	return nil
}

// setLocation indexes a blob. Of two copies it keeps the later, which may have replaced a damaged one.
func (b *blobStore) setLocation(d digest, at location) {
	// The first test saves a look-up in the usual case.
	if at.pack >= b.lastIndexedPack || b.index[d].pack <= at.pack {
		b.index[d] = at
		b.lastIndexedPack = max(b.lastIndexedPack, at.pack)
	}
}

func (b *blobStore) close() error {
	b.sweepMu.Lock()
	defer b.sweepMu.Unlock()
	var errs []error
	for _, p := range b.packs {
		errs = append(errs, p.file.Close())
	}
	return errors.Join(errs...)
}

// add stores the blobs that are new. It cannot fail: what the disk does not take stays in memory for a later try.
func (b *blobStore) add(blobs model.Blobs) {
	if len(blobs) == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	var added []digest
	for hash, data := range blobs {
		d := digestOf(hash)
		if b.damaged[d] {
			delete(b.damaged, d)
			delete(b.index, d)
		}
		if _, stored := b.index[d]; stored {
			b.readded[d] = true
			continue
		}
		b.unwritten[d] = data
		added = append(added, d)
	}
	// A try goes through every blob that waits, so a full disk is tried only once a second.
	if time.Since(b.failedAt) > time.Second {
		if b.flush() == nil {
			return
		}
		b.failedAt = time.Now()
	}
	// The data is part of a log entry, all of which it would otherwise keep in memory.
	for _, d := range added {
		b.unwritten[d] = bytes.Clone(b.unwritten[d])
	}
}

// flush writes the unwritten blobs to the open pack. The caller holds mu.
func (b *blobStore) flush() error {
	if len(b.unwritten) == 0 {
		return nil
	}
	if b.open == nil {
		p, err := createPack(b.dir, b.lastPack+1)
		if err != nil {
			return err
		}
		b.open = p
		b.packs[p.number] = p
		b.lastPack = p.number
	}
	parts := make([][]byte, 0, len(b.unwritten))
	table := make([]byte, 0, len(b.unwritten)*tableEntrySize)
	for d, data := range b.unwritten {
		parts = append(parts, data)
		table = append(table, d[:]...)
		table = binary.BigEndian.AppendUint32(table, uint32(len(data)))
	}
	if err := b.open.append(bytes.Join(parts, nil), table, b.setLocation); err != nil {
		return err
	}
	clear(b.unwritten)
	return nil
}

// get returns a blob. One that does not match its hash is logged and marked as damaged, and is returned all the same.
func (b *blobStore) get(hash model.Hash) ([]byte, error) {
	d := digestOf(hash)
	b.mu.RLock()
	data, err := b.read(d)
	b.mu.RUnlock()
	if err != nil {
		return nil, err
	}
	if sha256.Sum256(data) != d {
		b.log.Error("a script or an environment is damaged, and its jobs will fail", "dir", b.dir, "hash", hash)
		b.mu.Lock()
		b.damaged[d] = true
		b.mu.Unlock()
	}
	return data, nil
}

// read returns a blob without checking it. The caller holds mu.
func (b *blobStore) read(d digest) ([]byte, error) {
	if data, found := b.unwritten[d]; found {
		return data, nil
	}
	at, found := b.index[d]
	if !found {
		return nil, b.missingError(d)
	}
	data := make([]byte, at.size)
	_, err := b.packs[at.pack].file.ReadAt(data, at.offset)
	return data, err
}

func (b *blobStore) missingError(d digest) error {
	return fmt.Errorf("%s lacks the blob %s", b.dir, d.hash())
}

func (b *blobStore) isDamaged(d digest) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.damaged[d]
}

// sizeOf returns the length of a blob, or zero if it is in no pack.
func (b *blobStore) sizeOf(hash model.Hash) int64 {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return int64(b.index[digestOf(hash)].size)
}

// totalSize returns the length of the blobs in all packs, whether or not a job uses them.
func (b *blobStore) totalSize() int64 {
	b.mu.RLock()
	defer b.mu.RUnlock()
	var size int64
	for _, p := range b.packs {
		size += p.size
	}
	return size
}

// checkPresent returns an error if any of the blobs is missing.
func (b *blobStore) checkPresent(hashes iter.Seq[model.Hash]) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for hash := range hashes {
		d := digestOf(hash)
		if _, stored := b.index[d]; stored {
			continue
		}
		if _, pending := b.unwritten[d]; !pending {
			return fmt.Errorf("%w; %s", b.missingError(d), Remedy)
		}
	}
	return nil
}

// list returns the hash of every blob, and the total length of their lines in a snapshot.
func (b *blobStore) list() (hashes iter.Seq[model.Hash], length int64) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	digests := make([]digest, 0, len(b.index))
	for d, at := range b.index {
		digests = append(digests, d)
		length += blobLineLength(int(at.size))
	}
	for d, data := range b.unwritten {
		digests = append(digests, d)
		length += blobLineLength(len(data))
	}
	hashes = func(yield func(model.Hash) bool) {
		for _, d := range digests {
			if !yield(d.hash()) {
				return
			}
		}
	}
	return hashes, length
}

// beginSnapshot is called between two log entries. A blob that is added after it goes to a later pack, or is noted
// in readded, so the snapshot's sweep does not drop it.
func (b *blobStore) beginSnapshot() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readded = map[digest]bool{}
	b.rotate()
	b.snapshotPack = b.lastPack
}

// rotate makes the next blob begin a new pack. The caller holds mu.
func (b *blobStore) rotate() {
	if b.open != nil {
		b.unsealed = append(b.unsealed, b.open)
		b.open = nil
	}
}

// seal returns once every blob that has been added is on disk, in a sealed pack.
func (b *blobStore) seal() error {
	b.mu.Lock()
	flushErr := b.flush()
	b.rotate()
	b.mu.Unlock()
	if b.syncErr != nil {
		return b.syncErr
	}
	if flushErr != nil {
		return flushErr
	}
	for len(b.unsealed) > 0 {
		if err := b.unsealed[0].seal(b.dir); err != nil {
			if errors.Is(err, errSyncFailed) {
				b.syncErr = err
			}
			return err
		}
		b.unsealed = b.unsealed[1:]
	}
	return nil
}
