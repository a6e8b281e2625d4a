package web

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"purser/core/config"
	"purser/core/link"
	"purser/core/system"
)

const certificateLife = 365 * 24 * time.Hour

// certificates has the listener's: the site's own, or else one from the cluster's authority.
type certificates struct {
	settings  *config.Config
	authority *link.Authority
	log       *slog.Logger

	mu        sync.Mutex
	current   *tls.Certificate
	checked   time.Time
	complaint string
}

// get looks for a new one each second, and keeps the last good one.
func (c *certificates) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && time.Since(c.checked) < time.Second {
		return c.current, nil
	}
	next, err := c.load()
	if c.checked = time.Now(); err == nil {
		c.current, c.complaint = &next, ""
	} else if err.Error() != c.complaint {
		c.complaint = err.Error()
		c.log.Error("the web listener's certificate cannot be loaded", "error", err)
	}
	if c.current == nil {
		return nil, err
	}
	return c.current, nil
}

func (c *certificates) load() (tls.Certificate, error) {
	if web := c.settings.Web; web.Certificate != "" {
		return tls.LoadX509KeyPair(web.Certificate, cmp.Or(web.Key, web.Certificate))
	}
	public, err := url.Parse(c.settings.WebURL())
	if err != nil {
		return tls.Certificate{}, err
	}
	machine, _ := os.Hostname() // The configuration has read it.
	hosts := slices.Compact(slices.Sorted(slices.Values([]string{public.Hostname(), machine, c.settings.Name, "localhost", "127.0.0.1", "::1"})))
	// It is kept, so that a browser which was told to accept it goes on doing so.
	path := filepath.Join(c.settings.HeadDir(), "web.pem")
	kept, err := tls.LoadX509KeyPair(path, path)
	if err == nil && time.Until(kept.Leaf.NotAfter) > certificateLife/2 && c.authority.Signed(kept.Leaf) &&
		!slices.ContainsFunc(hosts, func(host string) bool { return kept.Leaf.VerifyHostname(host) != nil }) {
		return kept, nil
	}
	text, err := c.authority.IssueForWeb(hosts, certificateLife)
	if err != nil {
		return tls.Certificate{}, err
	} else if err := system.WriteFile(path, text); err != nil {
		c.log.Warn("the web listener's certificate cannot be kept", "error", err)
	}
	return tls.X509KeyPair(text, text)
}
