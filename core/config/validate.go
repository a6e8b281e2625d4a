package config

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"reflect"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"purser/core/model/resource"
	"purser/core/platform/hint"
)

// decode applies one file's text to c, and checks the keys that it sets. An error names its line.
func (c *Config) decode(text string) error {
	found, err := toml.Decode(text, c)
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "toml: "))
	}
	if unknown := found.Undecoded(); len(unknown) > 0 {
		key := unknown[0].String()
		return fmt.Errorf("line %d: unknown key %s%s", lineOf(text, key), key, keyAdvice(key))
	}
	// The rules are read backwards, so that a key's first broken rule is the one that is reported.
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

// rule is the result of checking one key. It counts only if the file sets that key, so defaults need not pass.
type rule struct {
	key   string
	holds bool
	// wanted completes the message "KEY must be ...".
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

// keyOf joins the parts of a key with dots, and quotes those that need it.
func keyOf(parts ...string) string { return toml.Key(parts).String() }

// lineOf finds where a key is first defined. The decoder does not say, so this searches for the shortest run of whole
// statements in which it sees the key.
func lineOf(text, key string) int {
	clauses := splitClauses(text)
	last := sort.Search(len(clauses), func(i int) bool {
		found, _ := toml.Decode(joinClauses(clauses[:i+1]), &struct{}{})
		return slices.ContainsFunc(found.Keys(), func(k toml.Key) bool { return k.String() == key })
	})
	if last == len(clauses) {
		return 1
	}
	return strings.Count(strings.TrimSuffix(joinClauses(clauses[:last+1]), "\n"), "\n") + 1
}

// keyAdvice returns the end of the message about an unknown key. It prefers a known key of the same name, which was
// probably put under the wrong table. It is empty if no key is close.
func keyAdvice(key string) string {
	known := keysOf(reflect.TypeFor[Config](), "")
	last := func(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }
	if i := slices.IndexFunc(known, func(k string) bool { return last(k) == last(key) }); i >= 0 {
		return "; did you mean " + known[i] + "?"
	}
	// The table's name is left out of the comparison, or every short key in the table would seem close.
	table := strings.TrimSuffix(key, last(key))
	var siblings []string
	for _, k := range known {
		if k == table+last(k) {
			siblings = append(siblings, last(k))
		}
	}
	if nearest := hint.Nearest(last(key), siblings); nearest != "" {
		return "; did you mean " + table + nearest + "?"
	}
	return ""
}

// keysOf lists the full names of the keys and tables that a struct decodes.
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
			name += ".NAME"
			field.Type = field.Type.Elem()
		}
		keys = append(keys, prefix+name)
		if field.Type.Kind() == reflect.Struct {
			keys = append(keys, keysOf(field.Type, prefix+name+".")...)
		}
	}
	return keys
}

// isAddress tells whether text is a host name or an IP address, with or without a port.
func isAddress(text string) bool {
	if host, port, err := net.SplitHostPort(text); err == nil {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return false
		}
		text = host
	}
	return net.ParseIP(text) != nil || resource.ValidLabel(text)
}
