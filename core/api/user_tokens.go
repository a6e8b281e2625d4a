package api

import "purser/core/model"

// UserTokenRequest is the body of POST /v1/user-tokens.
type UserTokenRequest struct {
	// Name reminds its owner what it is for.
	Name string `json:"name,omitempty"`
	// Seconds is how long it lasts. The default is 30 days, or web.max_token_life if that is less.
	Seconds int64 `json:"seconds,omitempty"`
	// ReadOnly tokens can change nothing.
	ReadOnly bool `json:"read_only,omitempty"`
	// Metrics tokens can read /metrics, and nothing else.
	Metrics bool `json:"metrics,omitempty"`
}

// UserTokenStatus describes a user's token.
type UserTokenStatus struct {
	ID   string         `json:"id"`
	Use  model.TokenUse `json:"use"`
	Name string         `json:"name,omitempty"`
	// It has the rights of User on Host, where it was made.
	User     string     `json:"user"`
	Host     string     `json:"host"`
	ReadOnly bool       `json:"read_only,omitempty"`
	Created  model.Time `json:"created"`
	Expires  model.Time `json:"expires"`
}

// UserToken is a new one.
type UserToken struct {
	// Token is shown only this once.
	Token string `json:"token"`
	UserTokenStatus
}

// SignInLink opens the dashboard as the caller, once.
type SignInLink struct {
	Link    string     `json:"link"`
	Expires model.Time `json:"expires"`
}

// Web is how to reach the leading head over HTTPS.
type Web struct {
	URL string `json:"url"`
	// Authority is the cluster's certificate, as PEM. It is left out if the site has given the head one of its own.
	Authority string `json:"authority,omitempty"`
}

// Identity is who the head takes the caller for.
type Identity struct {
	User     string `json:"user"`
	Host     string `json:"host"`
	Manager  bool   `json:"manager"`
	Operator bool   `json:"operator"`
	// SeesAll is false if other users' jobs are hidden.
	SeesAll bool `json:"sees_all"`
	// Token is the one that the request came with.
	Token *UserTokenStatus `json:"token,omitempty"`
}

// Web fails if the listener is off.
func (c *Client) Web() (Web, error) { return get[Web](c, "web") }

// SignInLink makes one.
func (c *Client) SignInLink() (SignInLink, error) { return post[SignInLink](c, "web/link", struct{}{}) }

// UserToken makes one.
func (c *Client) UserToken(r UserTokenRequest) (UserToken, error) {
	return post[UserToken](c, "user-tokens", r)
}

// UserTokens lists the caller's or, for a manager, everyone's.
func (c *Client) UserTokens() ([]UserTokenStatus, error) {
	return get[[]UserTokenStatus](c, "user-tokens")
}

// RevokeUserToken takes an id, or a whole token.
func (c *Client) RevokeUserToken(token string) (UserTokenStatus, error) {
	return post[UserTokenStatus](c, "user-tokens/revoke", Revocation{token})
}
