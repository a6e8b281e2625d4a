package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"purser/core/model"
	"purser/core/system"
)

const (
	seatFile    = "seat.json"
	seatVersion = 1
)

// Roster is how the heads find each other. Of two, that with the higher Revision holds.
type Roster struct {
	Revision uint64      `json:"revision"`
	Heads    model.Heads `json:"heads"`
}

// Seat is what a head must know of its cluster before there is a leader to tell it.
type Seat struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Epoch   uint64 `json:"epoch"`
	Roster
	// Retired is why it is a head no longer.
	Retired string `json:"retired,omitempty"`
}

// ReadSeat gives an empty one for a directory that has none.
func ReadSeat(dir string) (seat Seat, err error) {
	path := filepath.Join(dir, seatFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return seat, nil
	} else if err != nil {
		return seat, err
	}
	if err = json.Unmarshal(text, &seat); err == nil && seat.Version != seatVersion {
		err = model.NewerFormat(seat.Version, seatVersion)
	}
	if err != nil {
		return Seat{}, fmt.Errorf("%s: %w", path, err)
	}
	return seat, nil
}

// Save writes it to disk.
func (s Seat) Save(dir string) error {
	s.Version = seatVersion
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return system.WriteFile(filepath.Join(dir, seatFile), text)
}
