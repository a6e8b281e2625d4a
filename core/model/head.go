package model

import "slices"

// Head is a member of the cluster's Raft group.
type Head struct {
	// ID is random, and belongs to its log: a head that has lost that is another head.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Address is where other hosts reach it. It is empty on a head that has always been alone.
	Address string `json:"address,omitempty"`
	// Token is the hash of the one that it joined with, until it has first reported.
	Token Hash `json:"token,omitempty"`
}

// Heads is in the order in which they joined.
type Heads []Head

// ByID is nil for a stranger.
func (h Heads) ByID(id string) *Head { return h.find(func(head Head) bool { return head.ID == id }) }

// Named takes a short name for a full one, and the other way round.
func (h Heads) Named(name string) *Head {
	return h.find(func(head Head) bool { return SameHost(head.Name, name) })
}

func (h Heads) find(matches func(Head) bool) *Head {
	if i := slices.IndexFunc(h, matches); i >= 0 {
		return &h[i]
	}
	return nil
}

// Addresses leaves out those that are not known.
func (h Heads) Addresses() (addresses []string) {
	for _, head := range h {
		if head.Address != "" {
			addresses = append(addresses, head.Address)
		}
	}
	return addresses
}
