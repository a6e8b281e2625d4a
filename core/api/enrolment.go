package api

import "purser/core/model"

// TokenRequest is the body of POST /v1/tokens.
type TokenRequest struct {
	Role model.Role `json:"role"`
	// Seconds is how long the token lasts.
	Seconds int64 `json:"seconds"`
	// Replace, if set, is the id of an earlier token. The hosts that joined with that count as having joined with the
	// new one, so that a diskless node keeps its name. The earlier token ends.
	Replace string `json:"replace,omitempty"`
}

// Token is the response to POST /v1/tokens: a token with which hosts can enrol.
type Token struct {
	Token   string     `json:"token"`
	ID      string     `json:"id"`
	Role    model.Role `json:"role"`
	Expires model.Time `json:"expires"`
}

// Token creates a token with which hosts can enrol.
func (c *Client) Token(request TokenRequest) (Token, error) { return post[Token](c, "tokens", request) }

// TokenStatus is an entry of GET /v1/tokens.
type TokenStatus struct {
	ID      string     `json:"id"`
	Role    model.Role `json:"role"`
	By      string     `json:"by"`
	Created model.Time `json:"created"`
	Expires model.Time `json:"expires"`
	// Hosts are those that have joined with it.
	Hosts []string `json:"hosts"`
}

// Tokens lists the enrolment tokens that can still be used.
func (c *Client) Tokens() ([]TokenStatus, error) { return get[[]TokenStatus](c, "tokens") }

// RevokeRequest is the body of POST /v1/tokens/revoke. Token is an id, or a whole token.
type RevokeRequest struct {
	Token string `json:"token"`
}

// Revoke revokes an enrolment token, given its id or the whole token.
func (c *Client) Revoke(token string) (TokenStatus, error) {
	return post[TokenStatus](c, "tokens/revoke", RevokeRequest{token})
}

// Enrolment is what a host sends in order to join. POST /v1/hosts takes it
// without a token, from the agent on the head's own host.
type Enrolment struct {
	Name      string `json:"name"`
	PublicKey []byte `json:"public_key"`
	Secret    string `json:"secret,omitempty"`
}

// Membership is the response to an Enrolment. Certificates are DER.
type Membership struct {
	Cluster     string     `json:"cluster"`
	Name        string     `json:"name"`
	Role        model.Role `json:"role"`
	Authority   []byte     `json:"authority"`
	Certificate []byte     `json:"certificate"`
	// Head is the address at which the host joined, or several with commas. Heads is those that the cluster has.
	Head  string   `json:"head"`
	Heads []string `json:"heads,omitempty"`
}

// Enrol enrols the agent on a head's own host.
func (c *Client) Enrol(e Enrolment) (Membership, error) { return post[Membership](c, "hosts", e) }
