package protocol

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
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
	"purser/core/platform/system"
)

// headName is the DNS name in every head's certificate and in no other, so that trust never rests on real DNS.
const headName = "head.purser.invalid"

// AuthorityFile is the name of the file, in a head's directory, with the authority's certificate and key.
const AuthorityFile = "authority.pem"

// Authority is the cluster's certificate authority. Every head has a copy.
type Authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	// keyBytes is the key in the form that an HMAC needs. It is kept because the conversion is slow.
	keyBytes []byte
	// file is the contents of AuthorityFile.
	file []byte
	// lineage has a certificate for each generation, up to this one. See succession.go.
	lineage     []*x509.Certificate
	generation  int
	fingerprint string
}

// OpenAuthority loads the authority in a directory. If there is none and create is set, it makes one.
func OpenAuthority(dir string, create bool) (*Authority, error) {
	path := filepath.Join(dir, AuthorityFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && create {
		text, err = createAuthority(path)
	}
	if err != nil {
		return nil, err
	}
	authority, err := parseAuthority(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return authority, nil
}

// parseAuthority reads the contents of AuthorityFile.
func parseAuthority(text []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, err
	}
	key, ok := pair.PrivateKey.(*ecdsa.PrivateKey)
	if !ok {
		return nil, errors.New("it does not hold an ECDSA key")
	}
	keyBytes, err := key.Bytes()
	if err != nil {
		return nil, err
	}
	lineage, err := parseLineage(text, pair.Leaf)
	if err != nil {
		return nil, err
	}
	return &Authority{
		certificate: pair.Leaf,
		key:         key,
		keyBytes:    keyBytes,
		file:        text,
		lineage:     lineage,
		generation:  generationOf(pair.Leaf),
		fingerprint: fingerprint(pair.Leaf.Raw),
	}, nil
}

// createAuthority writes a new key and its self-signed certificate to a file, and returns what it wrote.
func createAuthority(path string) ([]byte, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	template := newAuthorityTemplate()
	text, err := issuePEM(template, template, key, key)
	if err != nil {
		return nil, err
	}
	return text, system.WriteFile(path, text)
}

func newAuthorityTemplate() *x509.Certificate {
	template := newTemplate("Purser cluster authority")
	template.IsCA = true
	template.BasicConstraintsValid = true
	template.MaxPathLenZero = true
	template.KeyUsage = x509.KeyUsageCertSign
	return template
}

func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// newTemplate returns a certificate that has been valid since 1970, so that a node whose clock is wrong can connect.
func newTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Now().AddDate(30, 0, 0),
		KeyUsage:  x509.KeyUsageDigitalSignature,
	}
}

// issuePEM signs a certificate for a key, and returns both as PEM.
func issuePEM(template, issuer *x509.Certificate, key, issuerKey *ecdsa.PrivateKey) ([]byte, error) {
	certificate, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, err
	}
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private})
	return slices.Concat(certificatePEM, keyPEM), nil
}

// certPool returns a pool that trusts only one authority.
func certPool(authority *x509.Certificate) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	return roots
}

// Certificate returns the authority's own certificate, in DER.
func (a *Authority) Certificate() []byte { return a.certificate.Raw }

// File returns the contents of AuthorityFile, with the private key, for a new head.
func (a *Authority) File() []byte { return a.file }

// Expires returns when the authority's own certificate expires.
func (a *Authority) Expires() time.Time { return a.certificate.NotAfter }

// Issue returns a certificate, in DER, with which a host can dial a head but cannot pose as one.
func (a *Authority) Issue(name string, publicKey []byte, life time.Duration) ([]byte, error) {
	key, err := x509.ParsePKIXPublicKey(publicKey)
	if err != nil {
		return nil, model.Errorf(model.BadValue, "the public key cannot be read: %v", err)
	}
	template := newTemplate(name)
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	template.NotAfter = time.Now().Add(life)
	return x509.CreateCertificate(rand.Reader, template, a.certificate, key, a.key)
}

// IssueForWeb returns a certificate for the web listener and its key, as PEM. They can pose as neither a head nor a
// host.
func (a *Authority) IssueForWeb(hosts []string, life time.Duration) ([]byte, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	template := newTemplate("Purser dashboard")
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	// Browsers refuse a certificate that is valid for decades.
	template.NotBefore = time.Now().AddDate(0, 0, -1)
	template.NotAfter = time.Now().Add(life)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if !strings.EqualFold(host, headName) {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issuePEM(template, a.certificate, key, a.key)
}

// Signed tells whether this authority issued a certificate.
func (a *Authority) Signed(certificate *x509.Certificate) bool {
	return certificate.CheckSignatureFrom(a.certificate) == nil
}
