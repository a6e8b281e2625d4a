package api

import (
	"cmp"
	"os"
	"path/filepath"

	"purser/core/model"
	"purser/core/system"
)

// A daemon names the site's dialect in a link beside its socket, so that
// commands know it without a request, and while the head is away.
func dialectLink(socket string) string { return socket + ".dialect" }

// PublishDialect is for the daemon that owns this host's socket.
func PublishDialect(dialect model.Dialect) error {
	link := dialectLink(Socket())
	if old, _ := os.Readlink(link); old == string(dialect) {
		return nil
	}
	_ = os.Remove(link + ".new") // There is one only after a crash.
	if err := cmp.Or(system.MakeDir(filepath.Dir(link), 0o755), os.Symlink(string(dialect), link+".new")); err != nil {
		return err
	}
	return os.Rename(link+".new", link)
}

// Dialect is that of the call, or else the site's. It is TORQUE's on a host that has yet to hear from the head.
func (c *Client) Dialect() model.Dialect {
	if c.dialect == "" {
		published, _ := os.Readlink(dialectLink(c.Socket))
		c.dialect = model.Dialect(published)
	}
	return cmp.Or(c.dialect, model.Torque)
}

// Speak sets the dialect of the call.
func (c *Client) Speak(dialect model.Dialect) {
	if dialect == model.OpenPBS || c.Dialect() == model.OpenPBS {
		c.dialect = dialect
	}
}
