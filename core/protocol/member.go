package protocol

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/system"
)

// memberFile is the file, in a head's directory, that holds its Member.
const (
	memberFile    = "seat.json"
	memberVersion = 1
)

// MemberList is how the heads find each other. Of two lists, the one with the higher Revision is the newer.
type MemberList struct {
	Revision uint64      `json:"revision"`
	Heads    model.Heads `json:"heads"`
}

// Member is what a head must know about its cluster before there is a leader to tell it.
type Member struct {
	Version int `json:"version"`
	// ID is this head's id in Raft.
	ID    string `json:"id"`
	Epoch uint64 `json:"epoch"`
	MemberList
	// Retired, if set, says why this host is no longer a head.
	Retired string `json:"retired,omitempty"`
}

// ReadMember loads the Member in a head's directory. It returns the zero value if there is none.
func ReadMember(dir string) (Member, error) {
	path := filepath.Join(dir, memberFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Member{}, nil
	}
	if err != nil {
		return Member{}, err
	}
	var member Member
	if err := json.Unmarshal(text, &member); err != nil {
		return Member{}, fmt.Errorf("%s: %w", path, err)
	}
	if member.Version != memberVersion {
		return Member{}, fmt.Errorf("%s: %w", path, model.NewerFormat(member.Version, memberVersion))
	}
	return member, nil
}

// Save writes the Member to a head's directory.
func (m Member) Save(dir string) error {
	m.Version = memberVersion
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return system.WriteFile(filepath.Join(dir, memberFile), text)
}
