package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"

	"purser/core/model"
	"purser/core/state"
)

const (
	entryVersion = 1
	// An entry is a version byte, a CRC-32 of the rest, and JSON.
	entryHeader = 5
)

// entry is one record of the Raft log.
type entry struct {
	Commands []state.Command `json:"commands"`
	Blobs    model.Blobs     `json:"blobs,omitempty"`
}

func (e entry) encode() ([]byte, error) {
	body, err := json.Marshal(e)
	header := binary.BigEndian.AppendUint32([]byte{entryVersion}, crc32.ChecksumIEEE(body))
	return append(header, body...), err
}

// checkEntry is needed because the log store would replay a flipped byte without a word.
func checkEntry(data []byte) error {
	switch {
	case len(data) < entryHeader:
		return errors.New("it is cut short")
	case data[0] != entryVersion:
		return model.NewerFormat(int(data[0]), entryVersion)
	case binary.BigEndian.Uint32(data[1:]) != crc32.ChecksumIEEE(data[entryHeader:]):
		return errors.New("its checksum is wrong")
	}
	return nil
}

func decodeEntry(data []byte) (e entry, err error) {
	if err = checkEntry(data); err == nil {
		err = strictly(bytes.NewReader(data[entryHeader:])).Decode(&e)
	}
	return e, err
}

// strictly refuses what a later release has added. To pass over it would leave the heads with different states.
func strictly(r io.Reader) *json.Decoder {
	in := json.NewDecoder(r)
	in.DisallowUnknownFields()
	return in
}
