package model

// Role is what an enrolled host is trusted to do.
type Role string

// A token gives one of these to the hosts that join with it.
const (
	ComputeRole Role = "compute"
	SubmitRole  Role = "submit"
	HeadRole    Role = "head"
)

// Host is an enrolled machine.
type Host struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Key is the hash of its public key.
	Key Hash `json:"key"`
	// Token is the hash of the token that the host joined with.
	Token Hash `json:"token,omitempty"`
	// Alias is the host's own name, if it joined as a node that was defined under the short or the full form of
	// that name.
	Alias string `json:"alias,omitempty"`
	// OnRemovedHead is true if the host enrolled as a head's agent, and that head has been removed since.
	OnRemovedHead bool `json:"on_removed_head,omitempty" since:"3"`
	// TrustsOldAuthority is true from a rotation until the host connects with a certificate from the new authority.
	TrustsOldAuthority bool `json:"trusts_old_authority,omitempty" since:"3"`
}

// Token lets hosts enrol. Only its hash is stored.
type Token struct {
	Hash    Hash   `json:"hash"`
	Role    Role   `json:"role"`
	Expires Time   `json:"expires"`
	Created Time   `json:"created,omitempty"`
	By      string `json:"by,omitempty"`
}

// ID returns a short name for the token, which is safe to show.
func (t *Token) ID() string { return string(t.Hash[:10]) }
