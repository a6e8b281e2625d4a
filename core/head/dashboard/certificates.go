package dashboard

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
	"purser/core/platform/system"
	"purser/core/protocol"
)

const certificateLife = 365 * 24 * time.Hour

// certificates supplies the listener's certificate: the site's own, or else one from the cluster's authority.
type certificates struct {
	cfg       *config.Config
	authority *protocol.Keyring
	log       *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	checked time.Time
	// lastError is the last error that was logged.
	lastError string
}

// get returns the certificate. It loads it again at most once a second, and keeps the last good one if that fails.
func (c *certificates) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && time.Since(c.checked) < time.Second {
		return c.current, nil
	}
	next, err := c.load()
	c.checked = time.Now()
	if err == nil {
		c.current = &next
		c.lastError = ""
	} else if err.Error() != c.lastError {
		c.lastError = err.Error()
		c.log.Error("the web listener's certificate cannot be loaded", "error", err)
	}
	if c.current == nil {
		return nil, err
	}
	return c.current, nil
}

// load reads the site's certificate, or else the one from the cluster's authority, which it issues if need be.
func (c *certificates) load() (tls.Certificate, error) {
	if web := c.cfg.Web; web.Certificate != "" {
		return tls.LoadX509KeyPair(web.Certificate, cmp.Or(web.Key, web.Certificate))
	}
	public, err := url.Parse(c.cfg.WebURL())
	if err != nil {
		return tls.Certificate{}, err
	}
	// This has succeeded once, when the configuration was read.
	machine, _ := os.Hostname()
	hosts := []string{public.Hostname(), machine, c.cfg.Name, "localhost", "127.0.0.1", "::1"}
	slices.Sort(hosts)
	hosts = slices.Compact(hosts)
	// The certificate is stored, so that a browser which was told to accept it goes on doing so.
	path := filepath.Join(c.cfg.HeadDir(), "web.pem")
	authority := c.authority.Current()
	stored, err := tls.LoadX509KeyPair(path, path)
	if err == nil && time.Until(stored.Leaf.NotAfter) > certificateLife/2 && authority.Signed(stored.Leaf) &&
		!slices.ContainsFunc(hosts, func(host string) bool { return stored.Leaf.VerifyHostname(host) != nil }) {
		return stored, nil
	}
	text, err := authority.IssueForWeb(hosts, certificateLife)
	if err != nil {
		return tls.Certificate{}, err
	}
	if err := system.WriteFile(path, text); err != nil {
		c.log.Warn("the web listener's certificate cannot be saved", "error", err)
	}
	return tls.X509KeyPair(text, text)
}
