package api

import "purser/core/model"

// MaxBanReason is the most bytes in the reason for a ban.
const MaxBanReason = 200

// Ban keeps a user from submitting jobs and making reservations, and holds the user's waiting jobs.
type Ban struct {
	User string `json:"user"`
	// By is who set the ban or last changed its reason, as USER@HOST.
	By     string     `json:"by"`
	Since  model.Time `json:"since"`
	Reason string     `json:"reason,omitempty"`
}

// BanRequest is the body of POST /v1/bans.
type BanRequest struct {
	User string `json:"user"`
	// Reason is shown to the user, and to anyone who may see the user's jobs. If the user is banned already and this
	// is left out, the ban keeps its reason.
	Reason string `json:"reason,omitempty"`
}

// LiftBanRequest is the body of POST /v1/bans/lift.
type LiftBanRequest struct {
	User string `json:"user"`
}

// BanResponse says what a user has on the cluster after a ban was set or lifted.
type BanResponse struct {
	User string `json:"user"`
	// Waiting and Running count the user's jobs. Each subjob of an array counts as a job.
	Waiting int `json:"waiting"`
	Running int `json:"running"`
	// Reservations has the ids of the user's reservations, which a ban leaves in place.
	Reservations []string `json:"reservations,omitempty"`
}

// Bans lists the bans by user. Anyone but an operator sees only their own.
func (c *Client) Bans() ([]Ban, error) { return get[[]Ban](c, "bans") }

// Ban bans a user.
func (c *Client) Ban(request BanRequest) (BanResponse, error) {
	return post[BanResponse](c, "bans", request)
}

// LiftBan lifts the ban on a user.
func (c *Client) LiftBan(request LiftBanRequest) (BanResponse, error) {
	return post[BanResponse](c, "bans/lift", request)
}
