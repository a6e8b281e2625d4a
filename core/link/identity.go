package link

import (
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/system"
)

const identityVersion = 1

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
