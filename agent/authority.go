package agent

import (
	"context"
	"errors"

	"purser/core/model"
	"purser/core/protocol"
)

// dial connects to the leader. If the cluster's authority has been replaced, it first moves this host to the new one.
func (a *agent) dial(ctx context.Context) (*protocol.Session, error) {
	session, err := a.identity.Dial(ctx, a.headAddresses())
	replaced, isReplaced := errors.AsType[*protocol.ReplacedError](err)
	if !isReplaced {
		return session, err
	}
	renewal, err := a.identity.Renew(ctx, a.headAddresses(), replaced)
	if model.HasCode(err, model.Forbidden) {
		return nil, refusedError{err}
	}
	if err != nil {
		return nil, err
	}
	a.setCertificates(renewal.Authority, renewal.Certificate)
	a.log.Info("the cluster has a new certificate authority", "fingerprint", replaced.Fingerprint())
	return a.identity.Dial(ctx, a.headAddresses())
}

// setCertificates makes this host trust only one authority, and show a certificate from that.
func (a *agent) setCertificates(authority, certificate []byte) {
	a.identityMu.Lock()
	a.identity.Authority = authority
	a.identity.Certificate = certificate
	a.identityMu.Unlock()
	a.saveIdentity()
}

// saveIdentity writes the identity, from which supervisors take it too. If that fails, updateIdentity tries again.
func (a *agent) saveIdentity() {
	wasUnsaved := a.identity.IsUnsaved()
	a.identityMu.Lock()
	defer a.identityMu.Unlock()
	if err := a.identity.Save(); err != nil && !wasUnsaved {
		a.log.Error("cannot save the host's certificate and the heads' addresses", "error", err)
	}
}
