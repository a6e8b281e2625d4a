package store

import (
	"bytes"
	"cmp"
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
	"purser/core/system"
)

// digest is a hash as bytes, which the collector need not follow.
type digest [sha256.Size]byte

func digestOf(hash model.Hash) (d digest) {
	var text [hashLength]byte
	copy(text[:], hash)
	_, _ = hex.Decode(d[:], text[:]) // What is no hash names no blob.
	return d
}

func (d digest) hash() model.Hash { return model.Hash(hex.EncodeToString(d[:])) }

type place struct {
	offset     int64
	size, pack uint32
}

// blobs keeps scripts and environments out of memory and out of snapshots. They are
// appended to a pack with no sync, for the log has them until the next snapshot seals it.
type blobs struct {
	dir string
	log *slog.Logger
	// sweeping is shared by those who read the blobs of an old view.
	sweeping sync.RWMutex

	mu     sync.RWMutex
	places map[digest]place
	packs  map[uint32]*pack
	// open is nil until there is something to put in it.
	open *pack
	// last numbers the packs. Those after snapshotted were begun since the last snapshot began, which therefore cannot know their blobs.
	last, snapshotted uint32
	// newest is the last that has a blob.
	newest uint32
	// recent is the older blobs that have been added again since then.
	recent map[digest]bool
	// unwritten could not be stored, as on a full disk, although the log has them.
	unwritten map[digest][]byte
	failedAt  time.Time
	// sweepDue makes the next snapshot sweep.
	sweepDue atomic.Bool
	// damaged are stored afresh if they come again.
	damaged map[digest]bool

	// The rest is for one snapshot at a time. closed packs await their seal.
	closed   []*pack
	unsynced error
	// sweptBytes and sweptEnds are what was held, and how many jobs had ended, at the last sweep.
	sweptBytes, sweptEnds int64
}

func openBlobs(dir string, log *slog.Logger) (*blobs, error) {
	b := &blobs{dir: dir, log: log, damaged: map[digest]bool{}, places: map[digest]place{}, packs: map[uint32]*pack{}, recent: map[digest]bool{}, unwritten: map[digest][]byte{}}
	made := cmp.Or(system.MakeDir(dir, 0o700), system.SyncDir(filepath.Dir(dir)))
	files, err := os.ReadDir(dir)
	err = cmp.Or(made, err)
	for i := 0; err == nil && i < len(files); i++ {
		var p *pack
		if number, notPack := strconv.ParseUint(files[i].Name(), 10, 32); filepath.Ext(files[i].Name()) == openSuffix {
			err = os.Remove(filepath.Join(dir, files[i].Name()))
		} else if notPack == nil {
			p, err = openPack(dir, uint32(number), b.note)
		}
		if p != nil {
			b.packs[p.number], b.last = p, max(b.last, p.number)
		}
	}
	return b, err
}

// note prefers the later copy, which may have replaced a damaged one.
func (b *blobs) note(d digest, at place) {
	if at.pack >= b.newest || b.places[d].pack <= at.pack {
		b.places[d], b.newest = at, max(b.newest, at.pack)
	}
}

func (b *blobs) close() (err error) {
	b.sweeping.Lock()
	defer b.sweeping.Unlock()
	for _, p := range b.packs {
		err = errors.Join(err, p.file.Close())
	}
	return err
}

func (b *blobs) add(added model.Blobs) {
	if len(added) == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	var fresh []digest
	for hash, data := range added {
		d := digestOf(hash)
		if b.damaged[d] {
			delete(b.damaged, d)
			delete(b.places, d)
		}
		if _, held := b.places[d]; held {
			b.recent[d] = true
		} else {
			b.unwritten[d], fresh = data, append(fresh, d)
		}
	}
	// Each try on a full disk goes through all that is waiting.
	if time.Since(b.failedAt) > time.Second {
		if b.flush() == nil {
			return
		}
		b.failedAt = time.Now()
	}
	for _, d := range fresh {
		b.unwritten[d] = bytes.Clone(b.unwritten[d])
	}
}

func (b *blobs) flush() error {
	if len(b.unwritten) == 0 {
		return nil
	}
	if b.open == nil {
		p, err := createPack(b.dir, b.last+1)
		if err != nil {
			return err
		}
		b.open, b.packs[p.number], b.last = p, p, p.number
	}
	parts, table := make([][]byte, 0, len(b.unwritten)), make([]byte, 0, len(b.unwritten)*tableEntry)
	for d, data := range b.unwritten {
		parts, table = append(parts, data), binary.BigEndian.AppendUint32(append(table, d[:]...), uint32(len(data)))
	}
	err := b.open.append(bytes.Join(parts, nil), table, b.note)
	if err == nil {
		clear(b.unwritten)
	}
	return err
}

func (b *blobs) get(hash model.Hash) ([]byte, error) {
	d := digestOf(hash)
	b.mu.RLock()
	data, err := b.read(d)
	b.mu.RUnlock()
	if err == nil && sha256.Sum256(data) != d {
		b.log.Error("a script or an environment is damaged, and its jobs will fail", "dir", b.dir, "hash", hash)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.damaged[d] = true
	}
	return data, err
}

func (b *blobs) isDamaged(d digest) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.damaged[d]
}

func (b *blobs) read(d digest) ([]byte, error) {
	if data, found := b.unwritten[d]; found {
		return data, nil
	}
	at, found := b.places[d]
	if !found {
		return nil, b.missing(d)
	}
	data := make([]byte, at.size)
	_, err := b.packs[at.pack].file.ReadAt(data, at.offset)
	return data, err
}

func (b *blobs) missing(d digest) error { return fmt.Errorf("%s lacks the blob %s", b.dir, d.hash()) }

func (b *blobs) check(hashes iter.Seq[model.Hash]) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for hash := range hashes {
		d := digestOf(hash)
		if _, held := b.places[d]; held {
			continue
		} else if _, pending := b.unwritten[d]; !pending {
			return fmt.Errorf("%w; %s", b.missing(d), Remedy)
		}
	}
	return nil
}

// list gives every hash, and the length of their lines in a snapshot.
func (b *blobs) list() (hashes iter.Seq[model.Hash], length int64) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	digests := make([]digest, 0, len(b.places))
	for d, at := range b.places {
		digests, length = append(digests, d), length+blobLineLength(int(at.size))
	}
	for d, data := range b.unwritten {
		digests, length = append(digests, d), length+blobLineLength(len(data))
	}
	return func(yield func(model.Hash) bool) {
		for i := 0; i < len(digests) && yield(digests[i].hash()); {
			i++
		}
	}, length
}

// beginSnapshot comes between two entries. What is added after it goes to a later pack, or is noted as recent.
func (b *blobs) beginSnapshot() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent = map[digest]bool{}
	if b.open != nil {
		b.open, b.closed = nil, append(b.closed, b.open)
	}
	b.snapshotted = b.last
}

// seal returns once all that has been added is on disk.
func (b *blobs) seal() error {
	b.mu.Lock()
	err := cmp.Or(b.unsynced, b.flush())
	if b.open != nil {
		b.open, b.closed = nil, append(b.closed, b.open)
	}
	b.mu.Unlock()
	for err == nil && len(b.closed) > 0 {
		if err = b.closed[0].seal(b.dir); err == nil {
			b.closed = b.closed[1:]
		} else if errors.Is(err, errUnsynced) {
			b.unsynced = err
		}
	}
	return err
}
