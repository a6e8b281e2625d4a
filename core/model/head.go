package model

import "slices"

// Head is a member of the cluster's Raft group.
type Head struct {
	// ID is random, and is stored with the head's log. A head that has lost its log rejoins with a new ID.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Address is where other hosts reach it. It is empty on a head that has always been alone.
	Address string `json:"address,omitempty"`
	// Token is the hash of the token that the head joined with. It is cleared when the head first reports.
	Token Hash `json:"token,omitempty"`
}

// Heads lists the heads in the order in which they joined.
type Heads []Head

// ByID returns the head with an id, or nil.
func (h Heads) ByID(id string) *Head { return h.find(func(head Head) bool { return head.ID == id }) }

// Named returns the head with a name, or nil. A short host name matches the full one.
func (h Heads) Named(name string) *Head {
	return h.find(func(head Head) bool { return SameHost(head.Name, name) })
}

func (h Heads) find(matches func(Head) bool) *Head {
	if i := slices.IndexFunc(h, matches); i >= 0 {
		return &h[i]
	}
	return nil
}

// Addresses returns the addresses of the heads that have one.
func (h Heads) Addresses() (addresses []string) {
	for _, head := range h {
		if head.Address != "" {
			addresses = append(addresses, head.Address)
		}
	}
	return addresses
}
