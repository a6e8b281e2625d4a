package link

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/system"
)

const (
	defaultPort      = "15100"
	handshakeTimeout = 15 * time.Second
	tokenPrefix      = "purser1"
	identityVersion  = 1
	maxEnrolment     = 16 << 10
)

func pin(authority []byte) string { return string(model.HashOf(authority)[:32]) }

// NewToken returns a token that pins this authority, and the hash of its secret.
func (a *Authority) NewToken() (string, model.Hash) {
	secret := rand.Text()
	return tokenPrefix + "." + pin(a.Certificate()) + "." + secret, model.HashOf([]byte(secret))
}

// TokenHash is that of a token's secret.
func TokenHash(token string) model.Hash {
	return model.HashOf([]byte(token[strings.LastIndexByte(token, '.')+1:]))
}

// Identity is a host's key and, once it has joined, its membership.
type Identity struct {
	Version int    `json:"version"`
	Key     []byte `json:"key"`
	api.Membership
	// OnHead is true for the agent on a head's own host.
	OnHead bool `json:"on_head,omitempty"`

	path string
	key  *ecdsa.PrivateKey
}

// IdentityFile is its name in a node's directory.
const IdentityFile = "identity.json"

// OpenIdentity stores a new key before any head hears of it, so that a join can be repeated.
func OpenIdentity(dir string) (*Identity, error) {
	id := &Identity{path: filepath.Join(dir, IdentityFile)}
	text, err := os.ReadFile(id.path)
	if errors.Is(err, fs.ErrNotExist) {
		if id.key, err = newKey(); err != nil {
			return nil, err
		}
		id.Version = identityVersion
		id.Key, err = x509.MarshalECPrivateKey(id.key)
		if err := errors.Join(err, system.MakeDir(dir, 0o711)); err != nil {
			return nil, err
		}
		return id, id.Save()
	} else if err != nil {
		return nil, err
	}
	if err = json.Unmarshal(text, id); err == nil && id.Version != identityVersion {
		err = model.NewerFormat(id.Version, identityVersion)
	} else if err == nil {
		id.key, err = x509.ParseECPrivateKey(id.Key)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", id.path, err)
	}
	return id, nil
}

// Joined is false while the host has only a key.
func (id *Identity) Joined() bool { return id.Certificate != nil }

// Expires is when the host's certificate does.
func (id *Identity) Expires() time.Time {
	certificate, err := x509.ParseCertificate(id.Certificate)
	if err != nil {
		return time.Time{}
	}
	return certificate.NotAfter
}

// Save writes the identity to disk.
func (id *Identity) Save() error {
	text, err := json.Marshal(id)
	if err != nil {
		return err
	}
	return system.WriteFile(id.path, text)
}

// Enrolment asks for a certificate under a name.
func (id *Identity) Enrolment(name string) (api.Enrolment, error) {
	public, err := x509.MarshalPKIXPublicKey(id.key.Public())
	return api.Enrolment{Name: name, PublicKey: public}, err
}

type joinAnswer struct {
	api.Membership
	Error *model.Error `json:"error,omitempty"`
}

// Join enrols with the head at an address. The secret goes only to a head that the token pins.
func (id *Identity) Join(address, token, name string) (api.Membership, error) {
	parts := strings.Split(strings.TrimSpace(token), ".")
	if len(parts) != 3 || parts[0] != tokenPrefix {
		return api.Membership{}, errors.New("that is not a token; purser token prints one on the head")
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(strings.Trim(address, "[]"), defaultPort)
	}
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: handshakeTimeout}, "tcp", address, &tls.Config{
		MinVersion: tls.VersionTLS13,
		NextProtos: []string{joinProtocol},
		// The usual check needs the authority, which arrives only with this handshake.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return verifyPinned(state.PeerCertificates, parts[1]) },
	})
	if err != nil {
		return api.Membership{}, fmt.Errorf("cannot join %s: %w", address, explain(err))
	}
	defer conn.Close()
	enrolment, err := id.Enrolment(name)
	enrolment.Secret = parts[2]
	var answer joinAnswer
	if err := errors.Join(err, conn.SetDeadline(time.Now().Add(handshakeTimeout)),
		json.NewEncoder(conn).Encode(enrolment), json.NewDecoder(conn).Decode(&answer)); err != nil {
		return api.Membership{}, fmt.Errorf("cannot join %s: %w", address, err)
	}
	if answer.Error != nil {
		return api.Membership{}, answer.Error
	}
	answer.Head = address
	return answer.Membership, nil
}

func verifyPinned(chain []*x509.Certificate, wanted string) error {
	authority := chain[len(chain)-1]
	if pin(authority.Raw) != wanted {
		return errors.New("the token is for another cluster")
	}
	_, err := chain[0].Verify(x509.VerifyOptions{DNSName: headName, Roots: pool(authority)})
	return err
}

func answerJoin(conn net.Conn, enrol func(api.Enrolment) (api.Membership, error)) error {
	var enrolment api.Enrolment
	if err := json.NewDecoder(io.LimitReader(conn, maxEnrolment)).Decode(&enrolment); err != nil {
		return err
	}
	membership, refusal := enrol(enrolment)
	return errors.Join(refusal, json.NewEncoder(conn).Encode(joinAnswer{membership, model.AsError(refusal)}))
}
