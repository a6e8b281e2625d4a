package protocol

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"purser/core/model"
	"purser/core/platform/json"
)

// Renewal is the leader's answer to a host whose certificate is from an authority that has been replaced.
type Renewal struct {
	// Authority and Certificate are in DER. Authority is not sent, because the host has it from the handshake.
	Authority   []byte `json:"-"`
	Certificate []byte `json:"certificate,omitempty"`
	// Error is set, and nothing else is, if the host is refused.
	Error *model.Error `json:"error,omitempty"`
}

// Renew asks the leader for a certificate from the authority that has replaced this host's. The leader goes by the
// host's key, which it has on record, so the replaced authority's key is of no use in getting one.
func (id *Identity) Renew(ctx context.Context, addresses []string, replaced *ReplacedError) (Renewal, error) {
	following := *id
	following.Authority = replaced.successor.Raw
	conn, _, err := following.dialLeader(ctx, RenewProtocol, addresses, agentLinkTimeout)
	if err != nil {
		return Renewal{}, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return Renewal{}, err
	}
	renewal := Renewal{Authority: following.Authority}
	if err := json.NewDecoder(io.LimitReader(conn, maxJoinBytes)).Decode(&renewal); err != nil {
		return Renewal{}, err
	}
	if renewal.Error != nil {
		return Renewal{}, renewal.Error
	}
	return renewal, nil
}

// AnswerRenewal sends a host its new certificate or, if refusal is set, that. It returns the refusal too.
func AnswerRenewal(conn net.Conn, certificate []byte, refusal error) error {
	renewal := Renewal{Certificate: certificate, Error: model.AsError(refusal)}
	return errors.Join(refusal, json.NewEncoder(conn).Encode(renewal))
}

// allowRenewals makes a configuration take the certificates of the replaced authorities from a host that asks for
// RenewProtocol. Such a host is offered one protocol, so the certificate cannot be used for any other.
func (a *Authority) allowRenewals(cfg *tls.Config, offered string) *tls.Config {
	forRenewal := cfg.Clone()
	forRenewal.ClientCAs = a.predecessors()
	forRenewal.NextProtos = []string{offered}
	cfg.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if len(hello.SupportedProtos) > 0 && hello.SupportedProtos[0] == string(RenewProtocol) {
			return forRenewal, nil
		}
		return nil, nil
	}
	return cfg
}
