package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"

	"purser/core/model"
	"purser/core/system"
)

const (
	packVersion = 1
	// A pack is blobs end to end, a table with the digest and the length of each, and a footer:
	// the table's length and its CRC-32 in four bytes each, and the version in one.
	tableEntry, packFooter = len(digest{}) + 4, 9
	// openSuffix marks the pack that is being filled. The log has all that is in it.
	openSuffix = ".open"
)

// pack is a file of blobs. It never changes once it is sealed.
type pack struct {
	number uint32
	file   *os.File
	// size is that of the blobs.
	size int64
	// table is nil once it is sealed.
	table []byte
}

func packPath(dir string, number uint32) string {
	return filepath.Join(dir, strconv.FormatUint(uint64(number), 10))
}

func createPack(dir string, number uint32) (*pack, error) {
	file, err := os.OpenFile(packPath(dir, number)+openSuffix, os.O_CREATE|os.O_TRUNC|os.O_RDWR, 0o600)
	return &pack{number: number, file: file}, err
}

func (p *pack) places(table []byte, start int64, found func(digest, place)) (end int64) {
	for end = start; len(table) > 0; table = table[tableEntry:] {
		size := binary.BigEndian.Uint32(table[len(digest{}):])
		found(digest(table), place{end, size, p.number})
		end += int64(size)
	}
	return end
}

// append may be repeated after an error.
func (p *pack) append(data, table []byte, found func(digest, place)) error {
	_, err := p.file.WriteAt(data, p.size)
	if err == nil {
		p.size, p.table = p.places(table, p.size, found), append(p.table, table...)
	}
	return err
}

// errUnsynced is for good: the kernel may have dropped the data, and would not say so again.
var errUnsynced = errors.New("scripts could not be put on disk; restart the head")

func (p *pack) seal(dir string) error {
	tail := binary.BigEndian.AppendUint32(p.table, uint32(len(p.table)))
	tail = append(binary.BigEndian.AppendUint32(tail, crc32.ChecksumIEEE(p.table)), packVersion)
	if _, err := p.file.WriteAt(tail, p.size); err != nil {
		return err
	} else if err := p.file.Truncate(p.size + int64(len(tail))); err != nil {
		return err
	}
	if err := p.file.Sync(); err != nil {
		return errors.Join(errUnsynced, err)
	} else if err := system.Rename(p.file.Name(), packPath(dir, p.number)); err != nil {
		return errors.Join(errUnsynced, err)
	}
	p.table = nil
	return nil
}

func openPack(dir string, number uint32, found func(digest, place)) (_ *pack, err error) {
	p := &pack{number: number}
	if p.file, err = os.Open(packPath(dir, number)); err != nil {
		return nil, err
	}
	if err := p.readTable(found); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", p.file.Name(), err), p.file.Close())
	}
	return p, nil
}

func (p *pack) readTable(found func(digest, place)) error {
	damaged := errors.New("it is damaged")
	var footer [packFooter]byte
	info, err := p.file.Stat()
	if err != nil {
		return err
	} else if _, err := p.file.ReadAt(footer[:], info.Size()-packFooter); err != nil {
		return damaged
	}
	length := int64(binary.BigEndian.Uint32(footer[:]))
	if p.size = info.Size() - packFooter - length; p.size < 0 {
		return damaged
	}
	table := make([]byte, length)
	if _, err := p.file.ReadAt(table, p.size); err != nil || crc32.ChecksumIEEE(table) != binary.BigEndian.Uint32(footer[4:]) {
		return cmp.Or(err, damaged)
	} else if version := footer[packFooter-1]; version != packVersion {
		return model.NewerFormat(int(version), packVersion)
	} else if len(table)%tableEntry != 0 || p.places(table, 0, found) != p.size {
		return damaged
	}
	return nil
}
