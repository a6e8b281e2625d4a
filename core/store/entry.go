package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/goccy/go-json"

	"purser/core/model"
	"purser/core/state"
)

const (
	// An entry is a version byte, a CRC-32 of the rest, and JSON. From version 2 a
	// newline and the blobs follow that, each as its hash, a length of four bytes, and its data.
	// Version 3 has the same layout, and its commands follow other rules.
	entryVersion = state.Format
	entryHeader  = 5
	hashLength   = 2 * sha256.Size
)

// entry is one record of the Raft log.
type entry struct {
	Commands []state.Command `json:"commands"`
	Blobs    model.Blobs     `json:"blobs,omitempty"`
}

func (e entry) encode() ([]byte, error) {
	body, err := json.Marshal(entry{Commands: e.Commands})
	size := entryHeader + len(body) + 1
	for _, blob := range e.Blobs {
		size += hashLength + 4 + len(blob)
	}
	data := append(append(make([]byte, entryHeader, size), body...), '\n')
	for hash, blob := range e.Blobs {
		data = append(binary.BigEndian.AppendUint32(append(data, hash...), uint32(len(blob))), blob...)
	}
	data[0] = entryVersion
	binary.BigEndian.PutUint32(data[1:], crc32.ChecksumIEEE(data[entryHeader:]))
	return data, err
}

var errCutShort = errors.New("it is cut short")

// checkEntry is needed because the log store would replay a flipped byte without a word.
func checkEntry(data []byte) error {
	switch {
	case len(data) < entryHeader:
		return errCutShort
	case data[0] == 0 || data[0] > entryVersion:
		return model.NewerFormat(int(data[0]), entryVersion)
	case binary.BigEndian.Uint32(data[1:]) != crc32.ChecksumIEEE(data[entryHeader:]):
		return errors.New("its checksum is wrong")
	}
	return nil
}

// decodeEntry gives blobs that are parts of data.
func decodeEntry(data []byte) (e entry, err error) {
	if err := checkEntry(data); err != nil {
		return e, err
	}
	body, rest, _ := bytes.Cut(data[entryHeader:], []byte("\n"))
	for e.Blobs = (model.Blobs{}); len(rest) > 0; {
		const start = hashLength + 4
		if len(rest) < start || len(rest)-start < int(binary.BigEndian.Uint32(rest[hashLength:])) {
			return e, errCutShort
		}
		end := start + int(binary.BigEndian.Uint32(rest[hashLength:]))
		e.Blobs[model.Hash(rest[:hashLength])], rest = rest[start:end], rest[end:]
	}
	err = strictly(bytes.NewReader(body)).Decode(&e)
	for i := range e.Commands {
		e.Commands[i].Format2 = data[0] < entryVersion
	}
	return e, err
}

// strictly refuses what a later release has added. To pass over it would leave the heads with different states.
func strictly(r io.Reader) *json.Decoder {
	in := json.NewDecoder(r)
	in.DisallowUnknownFields()
	return in
}
