// Package config reads, checks and reloads a host's configuration: purser.toml and the hooks directory beside it.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"purser/core/model"
	"purser/core/platform/system"
)

// DefaultDir is where the configuration is unless --etc says otherwise.
const DefaultDir = "/etc/purser"

// File returns the path of purser.toml within a configuration directory.
func File(dir string) string { return filepath.Join(dir, "purser.toml") }

// Config is one host's settings.
type Config struct {
	Name      string        `toml:"name,omitempty"`
	StateDir  string        `toml:"state_dir,omitempty"`
	Dialect   model.Dialect `toml:"dialect,omitempty"`
	Join      Join          `toml:"join,omitempty"`
	Server    Server        `toml:"server,omitempty"`
	Web       Web           `toml:"web,omitempty"`
	Scheduler Scheduler     `toml:"scheduler,omitempty"`
	Limits    Limits        `toml:"limits,omitempty"`
	Agent     Agent         `toml:"agent,omitempty"`
}

// Server is the [server] table, which configures a head.
type Server struct {
	Listen          string  `toml:"listen"`
	Address         string  `toml:"address,omitempty"`
	HookUser        string  `toml:"hook_user,omitempty"`
	CertificateLife Seconds `toml:"certificate_life,omitzero"`
	Sendmail        string  `toml:"sendmail,omitempty"`

	// rehearsal is not a key. It follows from a file in the head's directory, so that no edit of purser.toml can
	// turn it off.
	rehearsal bool
	// sandbox is not a key either. It follows from the daemon's command line; see OpenSandbox.
	sandbox bool
}

// Mailer returns the program that sends mail, or an empty string if no mail is to be sent.
func (s Server) Mailer(server *model.Server) string {
	const usual = "/usr/sbin/sendmail"
	switch {
	case s.rehearsal || server.MailDomain == "never":
		return ""
	case s.Sendmail != "":
		// The program may be missing only for a while, as during an upgrade. Mail then waits for it.
		return s.Sendmail
	case s.sandbox:
		// Trying a script in a sandbox must not mail anyone.
		return ""
	case system.IsFile(usual):
		return usual
	}
	return ""
}

// Join is the [join] table, with which a host enrols itself in a cluster.
type Join struct {
	Head      string `toml:"head"`
	TokenFile string `toml:"token_file"`
}

// Limits is the [limits] table, which bounds what users and hooks can ask of a head.
type Limits struct {
	Script       Size `toml:"script"`
	Environment  Size `toml:"environment"`
	ArrayMembers int  `toml:"array_members"`
	JobNodes     int  `toml:"job_nodes"`
	Dependencies int  `toml:"dependencies"`
	// UserScripts bounds the scripts and environments of one user's unfinished jobs together.
	UserScripts Size `toml:"user_scripts"`

	Requests    int `toml:"requests_per_second"`
	Connections int `toml:"connections"`

	HookTime     Seconds `toml:"hook_time"`
	NodeHookTime Seconds `toml:"node_hook_time"`
	HookMemory   Size    `toml:"hook_memory"`
}

// DefaultLimits returns the limits of a site that sets none.
func DefaultLimits() Limits {
	return Limits{
		Script:       8 << 20,
		Environment:  2 << 20,
		ArrayMembers: 1_000_000,
		JobNodes:     100_000,
		Dependencies: 10_000,
		UserScripts:  1 << 30,
		Requests:     2000,
		Connections:  4096,
		HookTime:     1,
		NodeHookTime: 30,
		HookMemory:   256 << 20,
	}
}

// HeadDir returns the directory that holds a head's log, history and keys.
func (c *Config) HeadDir() string { return filepath.Join(c.StateDir, "head") }

// NodeDir returns the directory that holds an agent's identity and its records of runs.
func (c *Config) NodeDir() string { return filepath.Join(c.StateDir, "node") }

// Load reads configuration files in turn, over the defaults, so that later ones win. A missing file counts as
// empty.
func Load(files ...string) (*Config, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	host, _, _ = strings.Cut(host, ".")
	c := Config{
		Name:      host,
		StateDir:  "/var/lib/purser",
		Dialect:   model.Torque,
		Server:    Server{Listen: ":15100", HookUser: "nobody", CertificateLife: 365 * 86400},
		Join:      Join{TokenFile: filepath.Join(DefaultDir, "token")},
		Limits:    DefaultLimits(),
		Scheduler: DefaultScheduler(),
		Agent:     defaultAgent(),
		Web:       defaultWeb(),
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if err := c.decode(string(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	c.Name = strings.ToLower(c.Name)
	c.Server.rehearsal = system.IsFile(filepath.Join(c.HeadDir(), RehearsalFile))
	return &c, nil
}
