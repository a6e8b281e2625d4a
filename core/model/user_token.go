package model

// TokenUse is what a user's token is for.
type TokenUse string

// A SignIn token works once, and is exchanged for a Session.
const (
	APIToken TokenUse = "api"
	SignIn   TokenUse = "sign-in"
	Session  TokenUse = "session"
)

// UserToken stands for a user on the host where it was made. Only its hash is kept.
type UserToken struct {
	Hash Hash     `json:"hash"`
	Use  TokenUse `json:"use"`
	Name string   `json:"name,omitempty"`
	User string   `json:"user"`
	Host string   `json:"host"`
	// OnHead is true if Host is a head, and ByOwner if User is whom the heads run as.
	OnHead   bool `json:"on_head,omitempty"`
	ByOwner  bool `json:"by_owner,omitempty"`
	ReadOnly bool `json:"read_only,omitempty"`
	Created  Time `json:"created"`
	Expires  Time `json:"expires"`
}

// ID names a token, and gives nothing of it away.
func (t *UserToken) ID() string { return string(t.Hash[:10]) }
