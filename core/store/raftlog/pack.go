package raftlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"

	"purser/core/model"
	"purser/core/platform/system"
)

// A pack is a file of blobs. It has the blobs end to end, then a table with the digest and the length of each, and
// then a footer. The footer has the table's length and its CRC-32 in four bytes each, and the version in one.
const (
	packVersion    = 1
	tableEntrySize = len(digest{}) + 4
	packFooterSize = 9
	// openSuffix ends the name of a pack that is not yet sealed. The log has every blob that is in such a pack.
	openSuffix = ".open"
)

var (
	errDamaged = errors.New("it is damaged")
	// errSyncFailed is permanent, because the kernel may have dropped the data and would not report that again.
	errSyncFailed = errors.New("job scripts could not be written to disk; restart the head")
)

// pack is an open pack file. The file never changes once it is sealed.
type pack struct {
	number uint32
	file   *os.File
	// size is the total length of the blobs, without the table and the footer.
	size int64
	// table collects the entries that seal will write. It is nil in a sealed pack.
	table []byte
}

// packPath returns the path of a sealed pack.
func packPath(dir string, number uint32) string {
	return filepath.Join(dir, strconv.FormatUint(uint64(number), 10))
}

func createPack(dir string, number uint32) (*pack, error) {
	file, err := os.OpenFile(packPath(dir, number)+openSuffix, os.O_CREATE|os.O_TRUNC|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	return &pack{number: number, file: file}, nil
}

// openPack opens a sealed pack, and calls visit for each blob in it.
func openPack(dir string, number uint32, visit func(digest, location)) (*pack, error) {
	file, err := os.Open(packPath(dir, number))
	if err != nil {
		return nil, err
	}
	p := &pack{number: number, file: file}
	if err := p.readTable(visit); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", file.Name(), err), file.Close())
	}
	return p, nil
}

// walkTable calls visit for each entry of a table whose first blob is at start. It returns where the last blob ends.
func (p *pack) walkTable(table []byte, start int64, visit func(digest, location)) int64 {
	offset := start
	for ; len(table) > 0; table = table[tableEntrySize:] {
		size := binary.BigEndian.Uint32(table[len(digest{}):])
		visit(digest(table), location{offset: offset, size: size, pack: p.number})
		offset += int64(size)
	}
	return offset
}

// append writes the blobs that a table describes, and calls visit for each. It may be repeated after an error.
func (p *pack) append(data, table []byte, visit func(digest, location)) error {
	if _, err := p.file.WriteAt(data, p.size); err != nil {
		return err
	}
	p.size = p.walkTable(table, p.size, visit)
	p.table = append(p.table, table...)
	return nil
}

// seal writes the table and the footer, syncs the file and gives it its final name.
func (p *pack) seal(dir string) error {
	tail := binary.BigEndian.AppendUint32(p.table, uint32(len(p.table)))
	tail = binary.BigEndian.AppendUint32(tail, crc32.ChecksumIEEE(p.table))
	tail = append(tail, packVersion)
	if _, err := p.file.WriteAt(tail, p.size); err != nil {
		return err
	}
	// An append that failed may have left data beyond the end.
	if err := p.file.Truncate(p.size + int64(len(tail))); err != nil {
		return err
	}
	if err := p.file.Sync(); err != nil {
		return errors.Join(errSyncFailed, err)
	}
	if err := system.Rename(p.file.Name(), packPath(dir, p.number)); err != nil {
		return errors.Join(errSyncFailed, err)
	}
	p.table = nil
	return nil
}

// readTable checks the table of a sealed pack, sets p.size, and calls visit for each blob.
func (p *pack) readTable(visit func(digest, location)) error {
	info, err := p.file.Stat()
	if err != nil {
		return err
	}
	var footer [packFooterSize]byte
	if _, err := p.file.ReadAt(footer[:], info.Size()-packFooterSize); err != nil {
		return errDamaged
	}
	length := int64(binary.BigEndian.Uint32(footer[:]))
	p.size = info.Size() - packFooterSize - length
	if p.size < 0 {
		return errDamaged
	}
	table := make([]byte, length)
	if _, err := p.file.ReadAt(table, p.size); err != nil {
		return err
	}
	if crc32.ChecksumIEEE(table) != binary.BigEndian.Uint32(footer[4:]) {
		return errDamaged
	}
	if version := footer[packFooterSize-1]; version != packVersion {
		return model.NewerFormat(int(version), packVersion)
	}
	if len(table)%tableEntrySize != 0 || p.walkTable(table, 0, visit) != p.size {
		return errDamaged
	}
	return nil
}
