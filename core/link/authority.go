// Package link is the cluster's certificates, enrolment, and the connection
// between an agent and the head.
package link

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"purser/core/model"
	"purser/core/system"
)

// headName is in every head's certificate and no other, so that trust never rests on DNS.
const headName = "head.purser.invalid"

// AuthorityFile is the authority's name in a head's directory.
const AuthorityFile = "authority.pem"

// Authority is the cluster's certificate authority.
type Authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	// secret is the key as bytes, which take long to get from it.
	secret, text []byte
}

// OpenAuthority loads the authority in dir, or founds one if that is allowed.
func OpenAuthority(dir string, mayFound bool) (*Authority, error) {
	path := filepath.Join(dir, AuthorityFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && mayFound {
		if text, err = foundAuthority(); err == nil {
			err = system.WriteFile(path, text)
		}
	}
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	key, ok := pair.PrivateKey.(*ecdsa.PrivateKey)
	if !ok {
		return nil, fmt.Errorf("%s does not hold an ECDSA key", path)
	}
	secret, err := key.Bytes()
	return &Authority{pair.Leaf, key, secret, text}, err
}

func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// template starts long ago, so that a node whose clock is wrong can still connect.
func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Now().AddDate(30, 0, 0),
		KeyUsage:  x509.KeyUsageDigitalSignature,
	}
}

func foundAuthority() ([]byte, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	self := template("Purser cluster authority")
	self.IsCA, self.BasicConstraintsValid, self.MaxPathLenZero, self.KeyUsage = true, true, true, x509.KeyUsageCertSign
	return certify(self, self, key, key)
}

// certify gives a certificate and its key as PEM.
func certify(subject, issuer *x509.Certificate, key, issuersKey *ecdsa.PrivateKey) ([]byte, error) {
	certificate, err := x509.CreateCertificate(rand.Reader, subject, issuer, key.Public(), issuersKey)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalECPrivateKey(key)
	return slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private})), err
}

// Certificate is the authority's own, in DER.
func (a *Authority) Certificate() []byte { return a.certificate.Raw }

// RunSecret is derived, so that it is in no log or snapshot and is the same after a restart.
func (a *Authority) RunSecret(epoch uint64, run model.RunID) string {
	return a.sign("run secret", epoch, run)
}

// Seal lets a later head believe a node about whose run it holds, and on what.
func (a *Authority) Seal(run model.RunID, l *Launch) string {
	return a.sign("launch", l.Epoch, run, l.Spec.Owner, l.Spec.Queue, model.ExecHost(l.Shares))
}

// Vouches tells whether a head of this cluster made a launch.
func (a *Authority) Vouches(run model.RunID, l *Launch) bool {
	return l.Spec != nil && len(l.Spec.Request.Chunks) > 0 && l.Index >= 0 && l.Index < len(l.Shares) && hmac.Equal([]byte(l.Seal), []byte(a.Seal(run, l)))
}

func (a *Authority) sign(words ...any) string {
	mac := hmac.New(sha256.New, a.secret)
	mac.Write(fmt.Appendln(nil, words...))
	return hex.EncodeToString(mac.Sum(nil))
}

// Expires is when the authority itself does.
func (a *Authority) Expires() time.Time { return a.certificate.NotAfter }

// Issue gives a host a certificate with which it can dial a head, and cannot pose as one.
func (a *Authority) Issue(name string, publicKey []byte, life time.Duration) ([]byte, error) {
	key, err := x509.ParsePKIXPublicKey(publicKey)
	if err != nil {
		return nil, model.Errorf(model.BadValue, "the public key cannot be read: %v", err)
	}
	host := template(name)
	host.ExtKeyUsage, host.NotAfter = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, time.Now().Add(life)
	return x509.CreateCertificate(rand.Reader, host, a.certificate, key, a.key)
}

// IssueForWeb gives a certificate and its key as PEM. They can pose as neither a head nor a host.
func (a *Authority) IssueForWeb(hosts []string, life time.Duration) ([]byte, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	site := template("Purser dashboard")
	// Browsers refuse one that lasts for decades.
	site.ExtKeyUsage, site.NotBefore, site.NotAfter = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, time.Now().AddDate(0, 0, -1), time.Now().Add(life)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			site.IPAddresses = append(site.IPAddresses, ip)
		} else if !strings.EqualFold(host, headName) {
			site.DNSNames = append(site.DNSNames, host)
		}
	}
	return certify(site, a.certificate, key, a.key)
}

// Signed tells whether a certificate is from this authority.
func (a *Authority) Signed(certificate *x509.Certificate) bool {
	return certificate.CheckSignatureFrom(a.certificate) == nil
}

func pool(authority *x509.Certificate) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	return roots
}
