package raftlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"

	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/state"
)

// A log entry is a byte with its format, a CRC-32 of the rest, the commands as JSON, a newline, and the blobs. Each
// blob is its hash as text, its length in four bytes, and its data. Formats 2 and 3 have the same layout, but their
// commands follow different rules.
const (
	entryHeaderSize = 5
	hashLength      = 2 * sha256.Size
	blobHeaderSize  = hashLength + 4
)

var errTruncated = errors.New("it is cut short")

// entry is one record of the Raft log.
type entry struct {
	// Format is the format level whose rules the commands follow.
	Format   int             `json:"-"`
	Commands []state.Command `json:"commands"`
	// Blobs has the scripts and environments that the commands refer to.
	Blobs model.Blobs `json:"-"`
	// original has the commands as they were given, if Commands were converted to an older format.
	original []state.Command
}

func (e entry) encode() ([]byte, error) {
	body, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	size := entryHeaderSize + len(body) + 1
	for _, blob := range e.Blobs {
		size += blobHeaderSize + len(blob)
	}
	data := make([]byte, entryHeaderSize, size)
	data = append(data, body...)
	data = append(data, '\n')
	for hash, blob := range e.Blobs {
		data = append(data, hash...)
		data = binary.BigEndian.AppendUint32(data, uint32(len(blob)))
		data = append(data, blob...)
	}
	data[0] = byte(e.Format)
	binary.BigEndian.PutUint32(data[1:], crc32.ChecksumIEEE(data[entryHeaderSize:]))
	return data, nil
}

// checkEntry verifies an entry's format and checksum. The log store itself would not notice a flipped byte.
func checkEntry(data []byte) error {
	if len(data) < entryHeaderSize {
		return errTruncated
	}
	if err := checkFormat(int(data[0])); err != nil {
		return err
	}
	if binary.BigEndian.Uint32(data[1:]) != crc32.ChecksumIEEE(data[entryHeaderSize:]) {
		return errors.New("its checksum is wrong")
	}
	return nil
}

// decodeEntry checks and decodes an entry. Its blobs are slices of data.
func decodeEntry(data []byte) (entry, error) {
	if err := checkEntry(data); err != nil {
		return entry{}, err
	}
	body, tail, _ := bytes.Cut(data[entryHeaderSize:], []byte("\n"))
	blobs, err := decodeBlobs(tail)
	if err != nil {
		return entry{}, err
	}
	e := entry{Format: int(data[0]), Blobs: blobs}
	if err := json.UnmarshalKnown(body, &e); err != nil {
		return entry{}, err
	}
	for i := range e.Commands {
		e.Commands[i].Format = e.Format
	}
	return e, nil
}

func decodeBlobs(data []byte) (model.Blobs, error) {
	blobs := model.Blobs{}
	for len(data) > 0 {
		if len(data) < blobHeaderSize {
			return nil, errTruncated
		}
		end := blobHeaderSize + int(binary.BigEndian.Uint32(data[hashLength:]))
		if len(data) < end {
			return nil, errTruncated
		}
		blobs[model.Hash(data[:hashLength])] = data[blobHeaderSize:end]
		data = data[end:]
	}
	return blobs, nil
}
