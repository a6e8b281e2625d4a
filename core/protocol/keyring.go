package protocol

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"purser/core/platform/system"
)

// stagedPrefix and a fingerprint are the name of a staged authority's file, in a head's directory.
const stagedPrefix = "authority.next-"

// Keyring has the authority that is in force on a head, and those that are staged to replace it. A rotation stages the
// new authority on every head, and only then commits its fingerprint. The key itself is never in the log. A Keyring is
// safe for concurrent use.
type Keyring struct {
	dir     string
	current atomic.Pointer[inForce]

	mu sync.Mutex
	// staged is by fingerprint. It has several if a rotation has been tried again, and any may be the one to commit.
	staged map[string]*Authority
}

// inForce is an authority, and a context that ends when it is replaced.
type inForce struct {
	authority *Authority
	ctx       context.Context
	end       context.CancelFunc
}

// OpenKeyring loads the authorities in a head's directory. If there is none and create is set, it makes one.
func OpenKeyring(dir string, create bool) (*Keyring, error) {
	authority, err := OpenAuthority(dir, create)
	if err != nil {
		return nil, err
	}
	k := &Keyring{dir: dir, staged: map[string]*Authority{}}
	k.putInForce(authority)
	for _, path := range k.stagedFiles() {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		// A crash may have left half a file, or one from a rotation that is over.
		if next, err := parseAuthority(text); err == nil && path == k.stagedPath(next) && next.Follows(authority) {
			k.staged[next.Fingerprint()] = next
		}
	}
	return k, nil
}

func (k *Keyring) stagedPath(a *Authority) string {
	return filepath.Join(k.dir, stagedPrefix+a.Fingerprint())
}

func (k *Keyring) stagedFiles() (paths []string) {
	entries, _ := os.ReadDir(k.dir) // The authority has been read from this directory.
	for _, entry := range entries {
		if isStaged, _ := filepath.Match(stagedPrefix+"*", entry.Name()); isStaged {
			paths = append(paths, filepath.Join(k.dir, entry.Name()))
		}
	}
	return paths
}

func (k *Keyring) putInForce(authority *Authority) {
	ctx, end := context.WithCancel(context.Background())
	if old := k.current.Swap(&inForce{authority: authority, ctx: ctx, end: end}); old != nil {
		old.end()
	}
}

// Current returns the authority in force.
func (k *Keyring) Current() *Authority { return k.current.Load().authority }

// Certificate returns the certificate of the authority in force, in DER.
func (k *Keyring) Certificate() []byte { return k.Current().Certificate() }

// OnReplaced calls f, in a goroutine, once an authority is no longer in force. stop is as for context.AfterFunc.
func (k *Keyring) OnReplaced(authority *Authority, f func()) (stop func() bool) {
	current := k.current.Load()
	if current.authority != authority {
		go f()
		return func() bool { return false }
	}
	return context.AfterFunc(current.ctx, f)
}

// Stage saves a successor of the authority in force, given as the contents of its file. Nothing trusts it yet.
func (k *Keyring) Stage(file []byte) error {
	next, err := parseAuthority(file)
	if err != nil {
		return fmt.Errorf("the new authority cannot be read: %w", err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if current := k.Current(); !next.Follows(current) || next.Generation() != current.Generation()+1 {
		return errors.New("the new authority is not the successor of the one in force")
	}
	if err := system.WriteFile(k.stagedPath(next), file); err != nil {
		return err
	}
	k.staged[next.Fingerprint()] = next
	return nil
}

// HasStaged tells whether a rotation may be under way.
func (k *Keyring) HasStaged() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.staged) > 0
}

// Adopt puts the staged authority with a fingerprint in force, and removes every other key from the disk. It does
// nothing, and returns false, if no such authority is staged.
func (k *Keyring) Adopt(fingerprint string) (adopted bool, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	next := k.staged[fingerprint]
	if next == nil {
		return false, nil
	}
	// The authority is put in force whatever the disk does. If its file is still staged, the next start adopts it.
	err = system.Rename(k.stagedPath(next), filepath.Join(k.dir, AuthorityFile))
	k.putInForce(next)
	clear(k.staged)
	if err != nil {
		return true, err
	}
	for _, path := range k.stagedFiles() {
		err = errors.Join(err, os.Remove(path))
	}
	return true, err
}
