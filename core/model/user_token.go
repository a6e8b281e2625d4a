package model

// TokenUse is what a user's token is for.
type TokenUse string

// The uses. A SignIn token works once, and is exchanged for a Session token. A Metrics token can only read
// /metrics.
const (
	APIToken TokenUse = "api"
	SignIn   TokenUse = "sign-in"
	Session  TokenUse = "session"
	Metrics  TokenUse = "metrics"
)

// UserToken authenticates a user over HTTPS, with the rights that they have on the host where it was made. Only its
// hash is stored.
type UserToken struct {
	Hash Hash     `json:"hash"`
	Use  TokenUse `json:"use"`
	Name string   `json:"name,omitempty"`
	User string   `json:"user"`
	Host string   `json:"host"`
	// UID is the user's id, and Head is the id of Host if that is a head. They keep a new user or head of the same
	// name from inheriting the token.
	UID  uint32 `json:"uid"`
	Head string `json:"head,omitempty"`
	// ByOwner is true if User is the account that the heads run as.
	ByOwner  bool `json:"by_owner,omitempty"`
	ReadOnly bool `json:"read_only,omitempty"`
	Created  Time `json:"created"`
	Expires  Time `json:"expires"`
	// HadShell and HadAccess are true if the account had a login shell, and was not refused by SSSD on the head, when
	// the token was made. The token stops if the account loses either.
	HadShell  bool `json:"had_shell,omitempty" since:"3,optional"`
	HadAccess bool `json:"had_access,omitempty" since:"3,optional"`
}

// ID returns a short name for the token, which is safe to show.
func (t *UserToken) ID() string { return string(t.Hash[:10]) }
