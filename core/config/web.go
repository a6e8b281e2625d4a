package config

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Web is the [web] table.
type Web struct {
	WebListener
	MaxTokenLife Seconds `toml:"max_token_life"`
	SessionLife  Seconds `toml:"session_life"`
}

// WebListener is the part of [web] that changes only at a restart.
type WebListener struct {
	Listen      string `toml:"listen"`
	URL         string `toml:"url"`
	Certificate string `toml:"certificate"`
	Key         string `toml:"key"`
}

func defaultWeb() Web { return Web{MaxTokenLife: 365 * 86400, SessionLife: 12 * 3600} }

func (w Web) rules() []rule {
	_, port, _ := net.SplitHostPort(w.Listen)
	number, badPort := strconv.ParseUint(port, 10, 16)
	public, badURL := url.Parse(w.URL)
	urlValid := badURL == nil && public.Hostname() != "" && strings.TrimSuffix(w.URL, "/") == "https://"+public.Host
	keyValid := filepath.IsAbs(w.Key) && w.Certificate != ""
	const century = 100 * 365 * 86400
	return []rule{
		{"web.listen", w.Listen == "" || badPort == nil && number > 0, `an address such as ":15443", or empty`},
		{"web.url", w.URL == "" || urlValid, `such as "https://cluster.example.org:15443", with no path`},
		{"web.certificate", w.Certificate == "" || filepath.IsAbs(w.Certificate), "an absolute path"},
		{"web.key", w.Key == "" || keyValid, "an absolute path, and be set together with web.certificate"},
		{"web.max_token_life", w.MaxTokenLife > 0 && w.MaxTokenLife <= century, "from a second to a hundred years"},
		{"web.session_life", w.SessionLife > 0 && w.SessionLife <= century, "from a second to a hundred years"},
	}
}

// WebURL returns the address at which browsers reach this head. It has no final slash, and is empty if the listener
// is off.
func (c *Config) WebURL() string {
	host, port, err := net.SplitHostPort(c.Web.Listen)
	if err != nil {
		return ""
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname() // Load has already read it without an error.
	}
	return cmp.Or(strings.TrimSuffix(c.Web.URL, "/"), "https://"+net.JoinHostPort(host, port))
}
