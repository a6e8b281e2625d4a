package protocol

import (
	"crypto/ecdsa"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/system"
)

// IdentityFile is the name of the file, in a node's directory, that holds its Identity.
const IdentityFile = "identity.json"

const identityVersion = 1

// Membership is what a host keeps of the head's answer when it joins. Its fields are those of api.Membership.
type Membership struct {
	Cluster     string     `json:"cluster"`
	Name        string     `json:"name"`
	Role        model.Role `json:"role"`
	Authority   []byte     `json:"authority"`
	Certificate []byte     `json:"certificate"`
	Head        string     `json:"head"`
	Heads       []string   `json:"heads,omitempty"`
}

// Identity is a host's private key and, once the host has joined, its membership of the cluster.
type Identity struct {
	Version int `json:"version"`
	// Key is the private key, in DER.
	Key []byte `json:"key"`
	Membership
	// OnHead is true for the agent on a head's own host.
	OnHead bool `json:"on_head,omitempty"`

	path string
	key  *ecdsa.PrivateKey
	// unsaved is true if the last Save failed.
	unsaved bool
}

// OpenIdentity loads the identity in a directory, or makes one. A new key is on disk before any head hears of it, so
// that a join can be repeated.
func OpenIdentity(dir string) (*Identity, error) {
	id := &Identity{path: filepath.Join(dir, IdentityFile)}
	text, err := os.ReadFile(id.path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := id.create(); err != nil {
			return nil, err
		}
		return id, nil
	}
	if err != nil {
		return nil, err
	}
	if err := id.parse(text); err != nil {
		return nil, fmt.Errorf("%s: %w", id.path, err)
	}
	return id, nil
}

// create gives the identity a new key, and saves it.
func (id *Identity) create() error {
	var err error
	id.Version = identityVersion
	id.key, err = newKey()
	if err != nil {
		return err
	}
	id.Key, err = x509.MarshalECPrivateKey(id.key)
	if err != nil {
		return err
	}
	if err := system.MakeDir(filepath.Dir(id.path), 0o711); err != nil {
		return err
	}
	return id.Save()
}

func (id *Identity) parse(text []byte) error {
	if err := json.Unmarshal(text, id); err != nil {
		return err
	}
	if id.Version != identityVersion {
		return model.NewerFormat(id.Version, identityVersion)
	}
	var err error
	id.key, err = x509.ParseECPrivateKey(id.Key)
	return err
}

// Joined tells whether the host has a certificate, and not only a key.
func (id *Identity) Joined() bool { return id.Certificate != nil }

// Expires returns when the host's certificate expires, or the zero time if it has none.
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
	err = system.WriteFile(id.path, text)
	id.unsaved = err != nil
	return err
}

// IsUnsaved tells whether the last Save failed.
func (id *Identity) IsUnsaved() bool { return id.unsaved }

// Enrolment returns a request for a certificate with a name and this identity's key.
func (id *Identity) Enrolment(name string) (api.Enrolment, error) {
	public, err := x509.MarshalPKIXPublicKey(id.key.Public())
	return api.Enrolment{Name: name, PublicKey: public}, err
}
