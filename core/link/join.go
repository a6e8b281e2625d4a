package link

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/model"
)

const (
	defaultPort      = "15100"
	handshakeTimeout = 15 * time.Second
	tokenPrefix      = "purser1"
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

func verifyPinned(chain []*x509.Certificate, wanted string) error {
	authority := chain[len(chain)-1]
	if pin(authority.Raw) != wanted {
		return errors.New("the token is for another cluster")
	}
	_, err := chain[0].Verify(x509.VerifyOptions{DNSName: headName, Roots: pool(authority)})
	return err
}

// Application is what a host sends in order to join.
type Application struct {
	api.Enrolment
	// Head is set by one that is to be a head.
	Head *model.Head `json:"head,omitempty"`
	// Via is the address at which it arrived.
	Via string `json:"-"`
}

// Welcome is what it gets back. A head gets Key, the authority's file, and Seat.
type Welcome struct {
	api.Membership
	Key  []byte `json:"key,omitempty"`
	Seat *Seat  `json:"seat,omitempty"`
	// Policy is that of the leader.
	Policy api.Policy   `json:"policy,omitzero"`
	Error  *model.Error `json:"error,omitempty"`
}

// File is the authority with its key, for another head.
func (a *Authority) File() []byte { return a.text }

// WithPort adds one to an address that has none.
func WithPort(address, port string) string {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return net.JoinHostPort(strings.Trim(address, "[]"), port)
	}
	return address
}

// Join enrols with one of some heads, whose addresses commas part.
func (id *Identity) Join(heads, token, name string) (api.Membership, error) {
	enrolment, err := id.Enrolment(name)
	if err != nil {
		return api.Membership{}, err
	}
	welcome, err := Apply(heads, token, func(net.IP) Application { return Application{Enrolment: enrolment} })
	return welcome.Membership, err
}

// Apply sends the application that fits this host's own address. The secret goes only to a head that the token pins.
func Apply(heads, token string, fill func(own net.IP) Application) (welcome Welcome, err error) {
	parts := strings.Split(strings.TrimSpace(token), ".")
	if len(parts) != 3 || parts[0] != tokenPrefix {
		return welcome, errors.New("that is not a token; purser token prints one on the head")
	}
	addresses := strings.Split(heads, ",")
	for i, address := range addresses {
		addresses[i] = WithPort(strings.TrimSpace(address), defaultPort)
	}
	heads = strings.Join(addresses, ",")
	settings := &tls.Config{
		MinVersion: tls.VersionTLS13,
		NextProtos: []string{string(JoinProtocol), referralProtocol},
		// The usual check needs the authority, which arrives only with this handshake.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return verifyPinned(state.PeerCertificates, parts[1]) },
	}
	conn, _, err := findLeader(context.Background(), addresses, func(ctx context.Context, address string) (*tls.Conn, error) {
		return connect(ctx, address, settings, 0)
	})
	if err != nil {
		return welcome, fmt.Errorf("cannot join %s: %w", heads, err)
	}
	defer conn.Close()
	application := fill(conn.LocalAddr().(*net.TCPAddr).IP)
	application.Secret = parts[2]
	if err := errors.Join(conn.SetDeadline(time.Now().Add(handshakeTimeout)), json.NewEncoder(conn).Encode(application), json.NewDecoder(conn).Decode(&welcome)); err != nil {
		return Welcome{}, fmt.Errorf("cannot join %s: %w", heads, err)
	} else if welcome.Error != nil {
		return Welcome{}, welcome.Error
	}
	welcome.Head = heads
	return welcome, nil
}

func answerJoin(conn net.Conn, enrol func(Application) (Welcome, error)) error {
	application := Application{Via: conn.LocalAddr().String()}
	if err := json.NewDecoder(io.LimitReader(conn, maxEnrolment)).Decode(&application); err != nil {
		return err
	}
	welcome, refusal := enrol(application)
	if refusal != nil {
		welcome = Welcome{Error: model.AsError(refusal)}
	}
	return errors.Join(refusal, json.NewEncoder(conn).Encode(welcome))
}
