// Package config reads purser.toml.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/system"
)

// DefaultDir is where the configuration is unless --etc says otherwise.
const DefaultDir = "/etc/purser"

// File is the path of purser.toml within a configuration directory.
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

// Server is [server].
type Server struct {
	Listen          string  `toml:"listen"`
	Address         string  `toml:"address,omitempty"`
	HookUser        string  `toml:"hook_user,omitempty"`
	CertificateLife Seconds `toml:"certificate_life,omitzero"`
	Sendmail        string  `toml:"sendmail,omitempty"`

	// rehearsal is no key. It follows from the head's directory, so that no edit of the file can turn it off.
	rehearsal bool
}

// Mailer is the program that sends mail, or empty if there is to be none.
func (s Server) Mailer(server *model.Server) string {
	const usual = "/usr/sbin/sendmail"
	switch {
	case s.rehearsal || server.MailDomain == "never":
		return ""
	case s.Sendmail != "":
		// It may be missing only for now, as during an upgrade, so its mail waits.
		return s.Sendmail
	case os.Getenv("PURSER_SANDBOX") != "":
		// Trying a script in a sandbox must not mail anyone.
		return ""
	case system.IsFile(usual):
		return usual
	}
	return ""
}

// Join is [join], by which a host enrols itself.
type Join struct {
	Head      string `toml:"head"`
	TokenFile string `toml:"token_file"`
}

// Limits is [limits].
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

// Size is bytes, written as 8mb.
type Size int64

// UnmarshalText takes what resource.ParseSize does.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := resource.ParseSize(string(text))
	*s = Size(bytes)
	return err
}

// MarshalText gives what UnmarshalText reads.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s Size) String() string { return resource.FormatSize(int64(s)) }

// Seconds is a time, written as 90, "2m" or "1:30".
type Seconds int64

// UnmarshalText takes what resource.ParseDuration does.
func (s *Seconds) UnmarshalText(text []byte) error {
	seconds, err := resource.ParseDuration(string(text))
	*s = Seconds(seconds)
	return err
}

// MarshalText gives what UnmarshalText reads.
func (s Seconds) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(s), 10), nil }

// Duration converts it.
func (s Seconds) Duration() time.Duration { return time.Duration(s) * time.Second }

// DefaultLimits are the limits of a site that sets none.
func DefaultLimits() Limits {
	return Limits{Script: 8 << 20, Environment: 2 << 20, ArrayMembers: 1_000_000, JobNodes: 100_000, Dependencies: 10_000,
		UserScripts: 1 << 30, Requests: 2000, Connections: 4096, HookTime: 1, NodeHookTime: 30, HookMemory: 256 << 20}
}

// HeadDir holds a head's log, history and keys.
func (c *Config) HeadDir() string { return filepath.Join(c.StateDir, "head") }

// NodeDir holds an agent's identity and its records of runs.
func (c *Config) NodeDir() string { return filepath.Join(c.StateDir, "node") }

// Load reads files in turn, so that later ones win. A missing file is an empty one.
func Load(files ...string) (*Config, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	host, _, _ = strings.Cut(host, ".")
	c := Config{Name: host, StateDir: "/var/lib/purser", Dialect: model.Torque, Server: Server{Listen: ":15100", HookUser: "nobody", CertificateLife: 365 * 86400},
		Join: Join{TokenFile: filepath.Join(DefaultDir, "token")}, Limits: DefaultLimits(),
		Scheduler: DefaultScheduler(), Agent: defaultAgent(), Web: defaultWeb()}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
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

func (c *Config) decode(text string) error {
	found, err := toml.Decode(text, c)
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "toml: "))
	}
	if unknown := found.Undecoded(); len(unknown) > 0 {
		key := unknown[0].String()
		return fmt.Errorf("line %d: unknown key %s; the nearest is %s", lineOf(text, key), key, nearestKey(key))
	}
	broken := map[string]rule{}
	for _, rule := range slices.Backward(c.rules()) {
		if !rule.holds {
			broken[rule.key] = rule
		}
	}
	for _, key := range found.Keys() {
		if rule, isBroken := broken[key.String()]; isBroken {
			return fmt.Errorf("line %d: %s must be %s", lineOf(text, rule.key), rule.key, rule.wanted)
		}
	}
	return nil
}

type rule struct {
	key    string
	holds  bool
	wanted string
}

func (c *Config) rules() []rule {
	_, _, badAddress := net.SplitHostPort(c.Server.Listen)
	const maxBlob = 256 << 20
	return slices.Concat(c.Agent.rules(), c.Scheduler.rules(), c.Web.rules(), []rule{
		{"name", resource.ValidLabel(c.Name), "a host name"},
		{"state_dir", filepath.IsAbs(c.StateDir), "an absolute path"},
		{"dialect", c.Dialect.Check() == nil, `"torque", "openpbs" or "cplant"`},
		{"server.listen", badAddress == nil, `an address such as ":15100"`},
		{"server.address", isAddress(c.Server.Address), `a host or an IP address, perhaps with a port`},
		{"server.certificate_life", c.Server.CertificateLife >= 4, "at least 4 seconds"},
		{"server.sendmail", filepath.IsAbs(c.Server.Sendmail), "an absolute path"},
		{"join.token_file", filepath.IsAbs(c.Join.TokenFile), "an absolute path"},
		{"limits.script", c.Limits.Script > 0 && c.Limits.Script <= maxBlob, "from 1b to 256mb"},
		{"limits.environment", c.Limits.Environment > 0 && c.Limits.Environment <= maxBlob, "from 1b to 256mb"},
		{"limits.array_members", c.Limits.ArrayMembers > 0, "at least 1"},
		{"limits.job_nodes", c.Limits.JobNodes > 0, "at least 1"},
		{"limits.dependencies", c.Limits.Dependencies > 0, "at least 1"},
		{"limits.user_scripts", c.Limits.UserScripts > 0, "at least 1b"},
		{"limits.requests_per_second", c.Limits.Requests > 0, "at least 1"},
		{"limits.connections", c.Limits.Connections >= 16, "at least 16"},
		{"limits.hook_time", c.Limits.HookTime > 0, "at least a second"},
		{"limits.node_hook_time", c.Limits.NodeHookTime > 0, "at least a second"},
		{"limits.hook_memory", c.Limits.HookMemory >= 128<<20, "at least 128mb"},
	})
}

// keyOf quotes the parts that need it.
func keyOf(parts ...string) string { return toml.Key(parts).String() }

// lineOf finds where a key is first defined. The decoder does not say, so this
// searches for the shortest run of whole lines in which it sees the key.
func lineOf(text, key string) int {
	var prefix string
	for i, line := range slices.Collect(strings.Lines(text)) {
		prefix += line
		found, _ := toml.Decode(prefix, &struct{}{})
		if slices.ContainsFunc(found.Keys(), func(k toml.Key) bool { return k.String() == key }) {
			return i + 1
		}
	}
	return 1
}

// nearestKey prefers a key of the same name, which was probably put under the wrong table.
func nearestKey(key string) string {
	known := keysOf(reflect.TypeFor[Config](), "")
	last := func(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }
	if i := slices.IndexFunc(known, func(k string) bool { return last(k) == last(key) }); i >= 0 {
		return known[i]
	}
	return resource.Nearest(key, known)
}

func keysOf(table reflect.Type, prefix string) []string {
	var keys []string
	for field := range table.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if field.Type.Kind() == reflect.Slice {
			field.Type = field.Type.Elem()
		}
		if field.Anonymous {
			keys = append(keys, keysOf(field.Type, prefix)...)
		}
		if name == "" {
			continue
		}
		if field.Type.Kind() == reflect.Map && field.Type.Elem().Kind() == reflect.Struct {
			name, field.Type = name+".NAME", field.Type.Elem()
		}
		if keys = append(keys, prefix+name); field.Type.Kind() == reflect.Struct {
			keys = append(keys, keysOf(field.Type, prefix+name+".")...)
		}
	}
	return keys
}

func isAddress(text string) bool {
	if host, port, err := net.SplitHostPort(text); err == nil {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return false
		}
		text = host
	}
	return net.ParseIP(text) != nil || resource.ValidLabel(text)
}
