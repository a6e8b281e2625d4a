package users

import (
	"iter"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// HangTimeout is how long a file system may take to answer before it counts as hung.
	HangTimeout = 10 * time.Second
	// maxHungProbes limits the threads that one user's paths can block.
	maxHungProbes = 16
)

// HungError says that the file system of a path does not answer.
type HungError struct {
	Path string
	// Since is when the question that is still unanswered was asked.
	Since time.Time
}

func (e HungError) Error() string { return "the file system of " + e.Path + " does not answer" }

// probe is a call of statfs that was made with a user's rights. A network file system passes that call on to its
// server, whereas it may answer stat from a cache.
type probe struct {
	account Account
	path    string
	began   time.Time
	// err is the result, which may be read once done is closed.
	err  error
	done chan struct{}
}

func (p *probe) isHung() bool { return time.Since(p.began) >= HangTimeout }

// probes has the probes of this process that have not returned, by uid. Each of them blocks a thread.
var probes = struct {
	sync.Mutex
	pending map[uint32][]*probe
}{pending: map[uint32][]*probe{}}

// CheckPaths returns a HungError if the file system of one of some absolute paths does not answer the user within a
// timeout. It returns no other error, so the paths need not exist. While a file system stays hung, further calls fail
// at once and block no further thread.
func (a Account) CheckPaths(timeout time.Duration, paths ...string) error {
	exists := map[string]bool{}
	for _, path := range paths {
		// Going down from the root, all the paths in a file system wait for the same probe, that of its mount point.
		for step := range stepsTo(path) {
			if _, known := exists[step]; !known {
				p := a.startProbe(step)
				select {
				case <-p.done:
					exists[step] = p.err == nil
				case <-time.After(timeout - time.Since(p.began)):
					return HungError{p.path, p.began}
				}
			}
			if !exists[step] {
				break
			}
		}
	}
	return nil
}

// stepsTo yields /a and /a/b for /a/b.
func stepsTo(path string) iter.Seq[string] {
	var steps []string
	for path = filepath.Clean(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		steps = append(steps, path)
	}
	slices.Reverse(steps)
	return slices.Values(steps)
}

// startProbe returns the user's pending probe of a path, and starts one if there is none. If the user has too many
// hung probes, it returns one of those instead.
func (a Account) startProbe(path string) *probe {
	probes.Lock()
	defer probes.Unlock()
	pending := probes.pending[a.UID]
	if i := slices.IndexFunc(pending, func(p *probe) bool { return p.path == path }); i >= 0 {
		return pending[i]
	}
	// The probes are in the order in which they began.
	if len(pending) >= maxHungProbes && pending[maxHungProbes-1].isHung() {
		return pending[0]
	}
	p := &probe{account: a, path: path, began: time.Now(), done: make(chan struct{})}
	probes.pending[a.UID] = append(pending, p)
	go p.run()
	return p
}

func (p *probe) run() {
	p.err = p.account.RunAs(func() error {
		for {
			var stat unix.Statfs_t
			if err := unix.Statfs(p.path, &stat); err != unix.EINTR {
				return err
			}
		}
	})
	probes.Lock()
	defer probes.Unlock()
	uid := p.account.UID
	probes.pending[uid] = slices.DeleteFunc(probes.pending[uid], func(other *probe) bool { return other == p })
	if len(probes.pending[uid]) == 0 {
		delete(probes.pending, uid)
	}
	close(p.done)
}

// WithHungHomes returns the sorted names of the users whose homes CheckPaths has found hung, and which still are.
func WithHungHomes() (names []string) {
	probes.Lock()
	defer probes.Unlock()
	for _, pending := range probes.pending {
		for _, p := range pending {
			if p.isHung() && isWithin(p.account.Home, p.path) {
				names = append(names, p.account.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// FailedAutomount returns the directory on the way to a path that the automounter cannot mount, or "" if there is
// none. A name that is in no map looks the same, so the directory must also be on the way to one of the paths that are
// known to exist. It must be called as the user.
func FailedAutomount(path string, existing ...string) string {
	var above unix.Statfs_t
	for step := range stepsTo(path) {
		wasAutofs := above.Type == unix.AUTOFS_SUPER_MAGIC
		err := unix.Statfs(step, &above)
		if err == nil {
			continue
		}
		// The mount point of a direct map is visible to lstat, which mounts nothing.
		var stat unix.Stat_t
		isDirect := err == unix.ENOENT && unix.Lstat(step, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
		isKnown := slices.ContainsFunc(existing, func(known string) bool { return isWithin(known, step) })
		if isKnown && (wasAutofs || isDirect) {
			return step
		}
		break
	}
	return ""
}

// isWithin reports whether a path is a directory, or is below it.
func isWithin(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
