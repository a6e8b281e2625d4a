package api

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"purser/core/model"
	"purser/core/platform/system"
)

// A daemon keeps the site's dialect in a link beside its socket, and default_qsub_arguments in a file there. The
// commands thus know both without a request, and while the head is away.
func dialectLink(socket string) string      { return socket + ".dialect" }
func qsubDefaultsFile(socket string) string { return socket + ".defaults" }

// SitePublisher writes the site's dialect and qsub defaults beside this host's socket, where the commands read
// them. The daemon that owns the socket has one.
type SitePublisher struct {
	mu           sync.Mutex
	dialect      model.Dialect
	qsubDefaults string
}

// Publish writes both values. It does nothing if it was last called with the same ones, so it reports a failure
// only once.
func (p *SitePublisher) Publish(dialect model.Dialect, qsubDefaults string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if dialect == p.dialect && qsubDefaults == p.qsubDefaults {
		return nil
	}
	p.dialect = dialect
	p.qsubDefaults = qsubDefaults
	if err := system.MakeDir(filepath.Dir(Socket()), 0o755); err != nil {
		return err
	}
	return errors.Join(publishDialect(dialect), publishQsubDefaults(qsubDefaults))
}

func publishDialect(dialect model.Dialect) error {
	link := dialectLink(Socket())
	_ = os.Remove(link + ".new") // There is one only after a crash.
	if err := os.Symlink(string(dialect), link+".new"); err != nil {
		return err
	}
	return os.Rename(link+".new", link)
}

func publishQsubDefaults(defaults string) error {
	file := qsubDefaultsFile(Socket())
	if defaults == "" {
		return os.RemoveAll(file)
	}
	if err := os.WriteFile(file+".new", []byte(defaults), 0o644); err != nil {
		return err
	}
	// The daemon's umask must not hide the file from users.
	if err := os.Chmod(file+".new", 0o644); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// QsubDefaults returns default_qsub_arguments as this host's daemon last heard it. The head refuses a submission that
// was made with other defaults than its own.
func (c *Client) QsubDefaults() string {
	defaults, _ := os.ReadFile(qsubDefaultsFile(c.Socket)) // Most sites have none, and so no file.
	return string(defaults)
}

// SiteDialect returns the site's dialect. It is TORQUE's on a host that has yet to hear from the head.
func (c *Client) SiteDialect() model.Dialect {
	published, _ := os.Readlink(dialectLink(c.Socket))
	return cmp.Or(model.Dialect(published), model.Torque)
}

// Dialect returns the dialect that the command should speak: the one from PURSER_DIALECT or SetDialect, or else the
// site's.
func (c *Client) Dialect() model.Dialect {
	if c.dialect == "" {
		published, _ := os.Readlink(dialectLink(c.Socket))
		c.dialect = model.Dialect(published)
	}
	return cmp.Or(c.dialect, model.Torque)
}

// SetDialect makes the command speak a dialect. A Cplant site that is asked for TORQUE's keeps its own, which is
// TORQUE's with another layout.
func (c *Client) SetDialect(dialect model.Dialect) {
	if dialect != model.Torque || c.Dialect() != model.Cplant {
		c.dialect = dialect
	}
}
