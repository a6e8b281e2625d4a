package model

// Authority is what the state has about the cluster's certificate authority. The key is not part of it.
type Authority struct {
	// Generation, Fingerprint and Rotated describe the last rotation. They are zero if there has been none.
	Generation  int    `json:"generation,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Rotated     Time   `json:"rotated,omitempty"`
	// RemovedHeads names the heads that have left the cluster with the present key on their disks.
	RemovedHeads []string `json:"removed_heads,omitempty"`
	// Unenrolled names the hosts that the last rotation shut out, because their keys are on such disks.
	Unenrolled []string `json:"unenrolled,omitempty"`
	// EndedTokens has the ids of the join tokens that the last rotation ended.
	EndedTokens []string `json:"ended_tokens,omitempty"`
}
