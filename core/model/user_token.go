package model

// TokenUse is what a user's token is for.
type TokenUse string

// A SignIn token works once, and is exchanged for a Session. A Metrics token reads nothing else.
const (
	APIToken TokenUse = "api"
	SignIn   TokenUse = "sign-in"
	Session  TokenUse = "session"
	Metrics  TokenUse = "metrics"
)

// UserToken stands for a user on the host where it was made. Only its hash is kept.
type UserToken struct {
	Hash Hash     `json:"hash"`
	Use  TokenUse `json:"use"`
	Name string   `json:"name,omitempty"`
	User string   `json:"user"`
	Host string   `json:"host"`
	// UID and Head, which is the id of Host if that is a head, keep a name that is used again from inheriting the token.
	UID  uint32 `json:"uid"`
	Head string `json:"head,omitempty"`
	// ByOwner is true if User is whom the heads run as.
	ByOwner  bool `json:"by_owner,omitempty"`
	ReadOnly bool `json:"read_only,omitempty"`
	Created  Time `json:"created"`
	Expires  Time `json:"expires"`
}

// ID names a token, and gives nothing of it away.
func (t *UserToken) ID() string { return string(t.Hash[:10]) }
