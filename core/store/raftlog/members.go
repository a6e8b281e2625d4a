package raftlog

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// Member is a head as Raft knows it.
type Member struct {
	ID    string
	Voter bool
	// Current is true of this head. On the leader it is also true of a follower that answers and has nearly all of
	// the log.
	Current bool
}

func (s *Store) servers() []raft.Server { return s.raft.GetConfiguration().Configuration().Servers }

// Members returns the heads in Raft's latest configuration, which may not be committed yet.
func (s *Store) Members() []Member {
	var members []Member
	for _, server := range s.servers() {
		id := string(server.ID)
		current := id == s.ID || s.isCaughtUp(server.ID)
		members = append(members, Member{ID: id, Voter: server.Suffrage == raft.Voter, Current: current})
	}
	return members
}

// isCaughtUp tells whether a follower has just answered, and has nearly all of the log.
func (s *Store) isCaughtUp(id raft.ServerID) bool {
	c := s.transport.lastContact(id)
	if time.Since(c.sentAt) >= heartbeatTimeout || c.matchIndex == 0 {
		return false
	}
	return c.matchIndex+trailingEntries >= s.raft.LastIndex()
}

// IsSingleVoter tells whether this head is the only voter.
func (s *Store) IsSingleVoter() bool {
	voters := slices.DeleteFunc(s.Members(), func(m Member) bool { return !m.Voter })
	return len(voters) == 1 && voters[0].ID == s.ID
}

// Add begins to send the log to a new head. That head gets no vote yet, because an absent voter could halt the cluster.
func (s *Store) Add(id string) error {
	if err := s.markReplicated(); err != nil {
		return err
	}
	return s.await(s.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(id), 0, 0))
}

// Promote gives a head a vote.
func (s *Store) Promote(id string) error {
	return s.await(s.raft.AddVoter(raft.ServerID(id), raft.ServerAddress(id), 0, 0))
}

// Remove takes a head out of the cluster. It must not be the leader.
func (s *Store) Remove(id string) error {
	return s.await(s.raft.RemoveServer(raft.ServerID(id), 0, 0))
}
