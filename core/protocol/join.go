package protocol

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/platform/json"
)

const (
	defaultPort = "15100"
	// A join token is tokenPrefix, the authority's fingerprint and a secret, with a dot between each two.
	tokenPrefix = "purser1"
	// maxJoinBytes bounds a JoinRequest, which anyone may send, and a Redirect.
	maxJoinBytes = 16 << 10
)

// JoinRequest is what a host sends in order to join the cluster.
type JoinRequest struct {
	api.Enrolment
	// Head is set if the host is to be a head.
	Head *model.Head `json:"head,omitempty"`
	// Format is the newest format of the log that a new head can apply. Zero means 2, because the first release does
	// not send it.
	Format int `json:"format,omitempty"`
	// Via is the head's own address, at which the request arrived. It is not sent.
	Via string `json:"-"`
}

// JoinResponse is the leader's answer to a JoinRequest.
type JoinResponse struct {
	api.Membership
	// Key is the contents of AuthorityFile. Only a new head gets Key and Member.
	Key    []byte  `json:"key,omitempty"`
	Member *Member `json:"seat,omitempty"`
	// Policy describes the leader's policy.
	Policy api.PolicyDigest `json:"policy,omitzero"`
	// Error is set, and nothing else is, if the request was refused.
	Error *model.Error `json:"error,omitempty"`
}

// fingerprint identifies an authority by its certificate.
func fingerprint(certificate []byte) string { return string(model.HashOf(certificate)[:32]) }

// NewToken returns a join token that pins this authority, and the hash of the token's secret.
func (a *Authority) NewToken() (string, model.Hash) {
	secret := rand.Text()
	return tokenPrefix + "." + a.Fingerprint() + "." + secret, model.HashOf([]byte(secret))
}

// TokenHash returns the hash of a token's secret.
func TokenHash(token string) model.Hash {
	secret := token[strings.LastIndexByte(token, '.')+1:]
	return model.HashOf([]byte(secret))
}

// parseToken returns the fingerprint of the authority that a token pins, and its secret.
func parseToken(token string) (pinned, secret string, err error) {
	parts := strings.Split(strings.TrimSpace(token), ".")
	if len(parts) != 3 || parts[0] != tokenPrefix {
		return "", "", errors.New("that is not a token; purser token prints one on the head")
	}
	return parts[1], parts[2], nil
}

// verifyPinned checks that a chain is that of a head, and ends in the authority with a fingerprint.
func verifyPinned(chain []*x509.Certificate, pinned string) error {
	authority := chain[len(chain)-1]
	if fingerprint(authority.Raw) != pinned {
		return errors.New("the token is for another cluster, or was made before purser heads rotate")
	}
	_, err := chain[0].Verify(x509.VerifyOptions{DNSName: headName, Roots: certPool(authority)})
	return err
}

// WithPort adds a port to an address that has none.
func WithPort(address, port string) string {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return net.JoinHostPort(strings.Trim(address, "[]"), port)
	}
	return address
}

// Join enrols this host under a name. heads is the addresses of one or more heads, separated by commas.
func (id *Identity) Join(heads, token, name string) (Membership, error) {
	enrolment, err := id.Enrolment(name)
	if err != nil {
		return Membership{}, err
	}
	resp, err := RequestJoin(heads, token, func(net.IP) JoinRequest { return JoinRequest{Enrolment: enrolment} })
	return Membership(resp.Membership), err
}

// RequestJoin finds the leader among heads, as Join does, and sends it the request that newRequest makes for this
// host's own address. The token's secret goes only to a head of the authority that the token pins.
func RequestJoin(heads, token string, newRequest func(own net.IP) JoinRequest) (JoinResponse, error) {
	pinned, secret, err := parseToken(token)
	if err != nil {
		return JoinResponse{}, err
	}
	addresses := strings.Split(heads, ",")
	for i, address := range addresses {
		addresses[i] = WithPort(strings.TrimSpace(address), defaultPort)
	}
	heads = strings.Join(addresses, ",")
	conn, err := dialPinned(addresses, pinned)
	if err != nil {
		return JoinResponse{}, fmt.Errorf("cannot join %s: %w", heads, err)
	}
	defer conn.Close()
	req := newRequest(conn.LocalAddr().(*net.TCPAddr).IP)
	req.Secret = secret
	resp, err := sendJoin(conn, req)
	if err != nil {
		return JoinResponse{}, fmt.Errorf("cannot join %s: %w", heads, err)
	}
	if resp.Error != nil {
		return JoinResponse{}, resp.Error
	}
	resp.Head = heads
	return resp, nil
}

// dialPinned connects to the leader of the cluster whose authority has a fingerprint.
func dialPinned(addresses []string, pinned string) (*tls.Conn, error) {
	cfg := &tls.Config{
		MinVersion: tls.VersionTLS13,
		NextProtos: []string{string(JoinProtocol), redirectProtocol},
		// The usual check needs the authority, which arrives only with this handshake. VerifyConnection replaces it.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			return verifyPinned(state.PeerCertificates, pinned)
		},
	}
	dial := func(ctx context.Context, address string) (*tls.Conn, error) {
		return dialTLS(ctx, address, cfg, defaultLinkTimeout)
	}
	conn, _, err := findLeader(context.Background(), addresses, dial)
	return conn, err
}

func sendJoin(conn net.Conn, req JoinRequest) (JoinResponse, error) {
	var resp JoinResponse
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return resp, err
	}
	if err := json.NewEncoder(conn).Encode(req); err != nil {
		return resp, err
	}
	err := json.NewDecoder(conn).Decode(&resp)
	return resp, err
}

// answerJoin is the leader's side of a join. If enrol refuses, it sends the refusal and also returns it.
func answerJoin(conn net.Conn, enrol func(JoinRequest) (JoinResponse, error)) error {
	req := JoinRequest{Via: conn.LocalAddr().String()}
	if err := json.NewDecoder(io.LimitReader(conn, maxJoinBytes)).Decode(&req); err != nil {
		return err
	}
	resp, refusal := enrol(req)
	if refusal != nil {
		resp = JoinResponse{Error: model.AsError(refusal)}
	}
	return errors.Join(refusal, json.NewEncoder(conn).Encode(resp))
}
