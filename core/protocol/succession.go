package protocol

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// An authority's lineage has a certificate for each generation, up to its own. The first is the cluster's first
// authority. Each later one is signed with the key of the one before it. A head shows the lineage in every handshake,
// so a host that trusts an earlier authority can learn of the present one. Nothing leads in the other direction.
const (
	// lineageBlock is the PEM type of the lineage's certificates in AuthorityFile.
	lineageBlock = "PURSER LINEAGE"
	// maxLineage keeps a handshake small. A host that has missed more rotations than this must join again.
	maxLineage = 32
)

// Successor makes a new authority to replace this one. Its key is random, and owes nothing to this one's.
func (a *Authority) Successor() (*Authority, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	generation := strconv.Itoa(a.Generation() + 1)
	template := newAuthorityTemplate()
	template.Subject.SerialNumber = generation
	text, err := issuePEM(template, template, key, key)
	if err != nil {
		return nil, err
	}
	link, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	lineage := append(a.rawLineage(), link)
	for _, certificate := range lineage[max(len(lineage)-maxLineage, 0):] {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: lineageBlock, Bytes: certificate})...)
	}
	return parseAuthority(text)
}

// parseLineage returns the lineage in an AuthorityFile. A first authority has none there, and is its own.
func parseLineage(text []byte, own *x509.Certificate) ([]*x509.Certificate, error) {
	var lineage []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != lineageBlock {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		lineage = append(lineage, certificate)
	}
	if lineage == nil {
		return []*x509.Certificate{own}, nil
	}
	return lineage, nil
}

func (a *Authority) rawLineage() [][]byte {
	var raw [][]byte
	for _, certificate := range a.lineage {
		raw = append(raw, certificate.Raw)
	}
	return raw
}

// chain returns what a head shows after its own certificate. It ends in the authority, which a joining host lacks.
func (a *Authority) chain() [][]byte {
	if len(a.lineage) == 1 {
		return a.rawLineage()
	}
	return append(a.rawLineage(), a.certificate.Raw)
}

// predecessors returns a pool of the authorities that this one has replaced.
func (a *Authority) predecessors() *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range a.lineage[:len(a.lineage)-1] {
		pool.AddCert(certificate)
	}
	return pool
}

// Generation is 1 for a cluster's first authority, and rises with each rotation.
func (a *Authority) Generation() int { return a.generation }

func generationOf(authority *x509.Certificate) int {
	generation, _ := strconv.Atoi(authority.Subject.SerialNumber) // The first authority has no number.
	return max(generation, 1)
}

// Fingerprint identifies the authority, as it does in a join token.
func (a *Authority) Fingerprint() string { return a.fingerprint }

// Follows tells whether this authority has replaced an earlier one, directly or not.
func (a *Authority) Follows(earlier *Authority) bool {
	return leadsTo(earlier.certificate, a.lineage, a.certificate)
}

// ComesFrom tells whether the authority with a certificate, in DER, is this one or is in its lineage.
func (a *Authority) ComesFrom(certificate []byte) bool {
	other, err := x509.ParseCertificate(certificate)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(a.lineage, func(c *x509.Certificate) bool { return hasSameKey(c, other) })
}

// Origin returns the certificate, in DER, of the earliest authority that this one knows of.
func (a *Authority) Origin() []byte { return a.lineage[0].Raw }

func hasSameKey(a, b *x509.Certificate) bool {
	return bytes.Equal(a.RawSubjectPublicKeyInfo, b.RawSubjectPublicKeyInfo)
}

// leadsTo tells whether a lineage has an unbroken line of signatures from one authority to a later one.
func leadsTo(from *x509.Certificate, lineage []*x509.Certificate, to *x509.Certificate) bool {
	last := from
	for _, link := range lineage[:min(len(lineage), maxLineage)] {
		if link.IsCA && generationOf(link) == generationOf(last)+1 && link.CheckSignatureFrom(last) == nil {
			last = link
		}
	}
	return last != from && hasSameKey(last, to)
}

// ReplacedError is the error of a dial that has found a head of a later authority than the one that this host trusts.
type ReplacedError struct {
	successor *x509.Certificate
}

func (e *ReplacedError) Error() string {
	return fmt.Sprintf("the cluster's certificate authority has been replaced by number %d", generationOf(e.successor))
}

// Fingerprint identifies the later authority.
func (e *ReplacedError) Fingerprint() string { return fingerprint(e.successor.Raw) }

// explainUntrusted turns the error of a handshake into a *ReplacedError, if the head's certificate is from a successor
// of the trusted authority. A head makes such a certificate only once the rotation has been committed.
func explainUntrusted(err error, trusted *x509.Certificate) error {
	failure, ok := errors.AsType[*tls.CertificateVerificationError](err)
	if !ok || len(failure.UnverifiedCertificates) < 3 {
		return err
	}
	chain := failure.UnverifiedCertificates
	successor := chain[len(chain)-1]
	if !leadsTo(trusted, chain[1:len(chain)-1], successor) || verifyPinned(chain, fingerprint(successor.Raw)) != nil {
		return err
	}
	// The lineage vouches only for the key. This check ties the rest of the certificate to that key.
	if successor.CheckSignatureFrom(successor) != nil {
		return err
	}
	return &ReplacedError{successor: successor}
}
