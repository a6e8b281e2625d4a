package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"go.etcd.io/bbolt"

	"purser/core/model"
)

var blobBucket = []byte("blobs")

// blobs keeps scripts and environments out of memory. The log and the snapshot
// hold the durable copies, so this file is never synced and is rebuilt at each start.
type blobs struct {
	db *bbolt.DB
	// sweeping is shared by those who read the blobs of an old view.
	sweeping sync.RWMutex

	mu sync.Mutex
	// recent were added since the last snapshot began, which therefore cannot know them.
	recent map[model.Hash]bool
	// unwritten could not be stored, as on a full disk, although the log has them.
	unwritten model.Blobs
}

func openBlobs(path string) (*blobs, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return nil, err
	}
	return &blobs{db: db, recent: map[model.Hash]bool{}, unwritten: model.Blobs{}}, db.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucket(blobBucket)
		return err
	})
}

func (b *blobs) add(added model.Blobs) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for hash, data := range added {
		if !b.recent[hash] {
			b.recent[hash], b.unwritten[hash] = true, data
		}
	}
	if len(b.unwritten) == 0 {
		return
	}
	err := b.db.Update(func(tx *bbolt.Tx) (err error) {
		for hash, data := range b.unwritten {
			err = errors.Join(err, tx.Bucket(blobBucket).Put([]byte(hash), data))
		}
		return err
	})
	if err == nil {
		clear(b.unwritten)
	}
}

func (b *blobs) get(hash model.Hash) ([]byte, error) {
	b.mu.Lock()
	data, found := b.unwritten[hash]
	b.mu.Unlock()
	if found {
		return data, nil
	}
	err := b.db.View(func(tx *bbolt.Tx) error {
		key, value := tx.Bucket(blobBucket).Cursor().Seek([]byte(hash))
		if string(key) != string(hash) {
			return fmt.Errorf("blob %s is not in the store", hash)
		}
		data = bytes.Clone(value)
		return nil
	})
	return data, err
}

func (b *blobs) beginSnapshot() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent = map[model.Hash]bool{}
}

// sweep deletes what neither the snapshot nor a later entry has named.
func (b *blobs) sweep(inSnapshot map[model.Hash]bool) error {
	b.sweeping.Lock()
	defer b.sweeping.Unlock()
	var unused []model.Hash
	err := b.db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(blobBucket).ForEach(func(key, _ []byte) error {
			if !inSnapshot[model.Hash(key)] {
				unused = append(unused, model.Hash(key))
			}
			return nil
		})
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	return errors.Join(err, b.db.Update(func(tx *bbolt.Tx) (err error) {
		for _, hash := range unused {
			if !b.recent[hash] {
				err = errors.Join(err, tx.Bucket(blobBucket).Delete([]byte(hash)))
			}
		}
		return err
	}))
}
