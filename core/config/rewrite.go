package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// schedulerFile is a purser.toml of which only [scheduler] counts.
type schedulerFile struct {
	Scheduler Scheduler `toml:"scheduler"`
}

// Text returns a purser.toml that holds every key of [scheduler].
func (s *Scheduler) Text() string {
	var text strings.Builder
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	_ = encoder.Encode(schedulerFile{*s}) // Every field can be encoded, and the writer cannot fail.
	return text.String()
}

// ReadScheduler returns the [scheduler] table of a purser.toml, with defaults for the keys that it lacks.
func ReadScheduler(text string) (Scheduler, error) {
	c := Config{Scheduler: DefaultScheduler()}
	err := c.decode(text)
	return c.Scheduler, err
}

// clause is one statement of a TOML file: a table's header, a key with its value, or a line with neither.
type clause struct {
	text   string
	header bool
	// key is the full key, with its table. It is nil for a comment or a blank line.
	key toml.Key
}

// splitClauses splits valid TOML into statements. Each is the shortest run of lines that the decoder accepts by itself.
func splitClauses(text string) (all []clause) {
	var table toml.Key
	var c clause
	for line := range strings.Lines(text) {
		c.text += line
		found, err := toml.Decode(c.text, &struct{}{})
		if err != nil {
			continue
		}
		if keys := found.Keys(); len(keys) > 0 {
			// The keys of an inline table are listed with it.
			own := slices.MinFunc(keys, func(a, b toml.Key) int { return len(a) - len(b) })
			c.header = strings.HasPrefix(strings.TrimLeft(c.text, "\ufeff \t"), "[")
			if c.header {
				c.key = own
				table = own
			} else {
				c.key = slices.Concat(table, own)
			}
		}
		all = append(all, c)
		c = clause{}
	}
	return all
}

// within tells whether a key is a table, or lies in it.
func within(key, table toml.Key) bool {
	return len(table) <= len(key) && slices.Equal(key[:len(table)], table)
}

// Setting is one key of [scheduler], with its value as TOML.
type Setting struct {
	Key   toml.Key
	Value string
}

// Settings lists every key with its value. A table without keys is listed with the value {}.
func (s *Scheduler) Settings() (settings []Setting) {
	all := slices.DeleteFunc(splitClauses(s.Text()), func(c clause) bool { return c.key == nil })
	for i, c := range all {
		_, value, _ := strings.Cut(c.text, " = ")
		if !c.header {
			settings = append(settings, Setting{c.key, strings.TrimSpace(value)})
		} else if i+1 == len(all) || !within(all[i+1].key, c.key) {
			settings = append(settings, Setting{c.key, "{}"})
		}
	}
	return settings
}

// SettingsNotIn lists the settings that other lacks, or has with another value.
func (s *Scheduler) SettingsNotIn(other *Scheduler) []Setting {
	has := map[string]string{}
	for _, setting := range other.Settings() {
		has[setting.Key.String()] = setting.Value
	}
	isShared := func(setting Setting) bool { return has[setting.Key.String()] == setting.Value }
	return slices.DeleteFunc(s.Settings(), isShared)
}

// Rewrite edits the text of a purser.toml so that it has the wanted [scheduler] table. Lines that conflict with it
// become comments, and all others stay.
func Rewrite(text string, wanted *Scheduler) (string, error) {
	old, err := ReadScheduler(text)
	if err != nil {
		return "", err
	}
	if old.Text() == wanted.Text() {
		return text, nil
	}
	changed := slices.Concat(wanted.SettingsNotIn(&old), old.SettingsNotIn(wanted))
	text = editClauses(text, func(parts []clause, newline string) []clause {
		commentOutTables(parts, tablesOf(&old), tablesOf(wanted))
		commentOut(parts, changed)
		rest := schedulerFile{DefaultScheduler()}
		// If what is left cannot be decoded, neither can the result, which is checked below.
		_, _ = toml.Decode(joinClauses(parts), &rest)
		return insertSettings(parts, wanted.SettingsNotIn(&rest.Scheduler), newline)
	})
	result, err := ReadScheduler(text)
	if err != nil {
		return "", fmt.Errorf("with the new settings: %w", err)
	}
	if result.Text() != wanted.Text() {
		return "", errors.New("the new settings cannot be merged into the file's tables")
	}
	return text, nil
}

// commentOut turns into a comment each clause that assigns one of the settings, or a table that holds one.
func commentOut(parts []clause, settings []Setting) {
	for i, c := range parts {
		if c.header || c.key == nil {
			continue
		}
		if slices.ContainsFunc(settings, func(s Setting) bool { return within(s.Key, c.key) }) {
			parts[i] = c.asComment()
		}
	}
}

// commentOutTables turns into comments the tables that are no longer wanted, with their headers.
func commentOutTables(parts []clause, old, wanted map[string]bool) {
	for i, c := range parts {
		for length := range c.key {
			if table := c.key[:length+1].String(); old[table] && !wanted[table] {
				parts[i] = c.asComment()
				break
			}
		}
	}
}

// tablesOf returns the full names of the tables within [scheduler].
func tablesOf(s *Scheduler) map[string]bool {
	tables := map[string]bool{}
	for _, c := range splitClauses(s.Text()) {
		if c.header {
			tables[c.key.String()] = true
		}
	}
	return tables
}

func (c clause) asComment() clause {
	lines := strings.ReplaceAll(strings.TrimSuffix(c.text, "\n"), "\n", "\n# ")
	return clause{text: "# replaced: " + lines + "\n"}
}

func joinClauses(parts []clause) string {
	var text strings.Builder
	for _, c := range parts {
		text.WriteString(c.text)
	}
	return text.String()
}

// insertSettings puts each setting under the longest header that it belongs to, because TOML lets no table be
// opened twice.
func insertSettings(parts []clause, settings []Setting, newline string) []clause {
	root := toml.Key{"scheduler"}
	// A file that begins with scheduler.KEY = VALUE cannot also have a [scheduler] header. The empty header added
	// here stands for that top level.
	parts = slices.Insert(parts, 0, clause{header: true, key: toml.Key{}})
	firstTable := 1
	for firstTable < len(parts) && !parts[firstTable].header {
		firstTable++
	}
	hasDottedKeys := slices.ContainsFunc(parts[:firstTable], func(c clause) bool { return within(c.key, root) })
	hasHeader := slices.ContainsFunc(parts, func(c clause) bool { return c.header && slices.Equal(c.key, root) })
	if !hasDottedKeys && !hasHeader {
		parts = append(parts, clause{text: newline}, clause{text: "[scheduler]" + newline, header: true, key: root})
	}
	added := map[int][]string{}
	for _, setting := range settings {
		best := 0
		for i, c := range parts {
			if c.header && len(c.key) > len(parts[best].key) && within(setting.Key, c.key) {
				best = i
			}
		}
		added[best] = append(added[best], setting.Key[len(parts[best].key):].String()+" = "+setting.Value+newline)
	}
	for i, lines := range added {
		parts[i].text += strings.Join(lines, "")
	}
	return parts
}
