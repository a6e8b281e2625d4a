package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// schedulerFile is a purser.toml of which only [scheduler] counts.
type schedulerFile struct {
	Scheduler Scheduler `toml:"scheduler"`
}

// Text is a purser.toml that holds every key of [scheduler].
func (s *Scheduler) Text() string {
	var text strings.Builder
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	_ = encoder.Encode(schedulerFile{*s}) // Every field can be encoded, and the writer cannot fail.
	return text.String()
}

// ReadScheduler gives the [scheduler] of a purser.toml, with its defaults.
func ReadScheduler(text string) (Scheduler, error) {
	c := Config{Scheduler: DefaultScheduler()}
	err := c.decode(text)
	return c.Scheduler, err
}

// clause is a table's header, a key with its value, or a line with neither.
type clause struct {
	text   string
	header bool
	// key is in full, and empty for a comment.
	key toml.Key
}

// clauses takes valid TOML. Each is the shortest run of lines that the decoder accepts by itself.
func clauses(text string) (all []clause) {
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
			if c.header = strings.HasPrefix(strings.TrimLeft(c.text, "\ufeff \t"), "["); c.header {
				c.key, table = own, own
			} else {
				c.key = slices.Concat(table, own)
			}
		}
		all, c = append(all, c), clause{}
	}
	return all
}

func within(key, table toml.Key) bool {
	return len(table) <= len(key) && slices.Equal(key[:len(table)], table)
}

// Setting is one key of [scheduler], with its value as TOML.
type Setting struct {
	Key   toml.Key
	Value string
}

// Settings lists every key, and as {} each table that has none.
func (s *Scheduler) Settings() (settings []Setting) {
	all := slices.DeleteFunc(clauses(s.Text()), func(c clause) bool { return c.key == nil })
	for i, c := range all {
		if _, value, _ := strings.Cut(c.text, " = "); !c.header {
			settings = append(settings, Setting{c.key, strings.TrimSpace(value)})
		} else if i+1 == len(all) || !within(all[i+1].key, c.key) {
			settings = append(settings, Setting{c.key, "{}"})
		}
	}
	return settings
}

// Beyond lists the settings that another does not have.
func (s *Scheduler) Beyond(other *Scheduler) []Setting {
	has := map[string]string{}
	for _, setting := range other.Settings() {
		has[setting.Key.String()] = setting.Value
	}
	return slices.DeleteFunc(s.Settings(), func(setting Setting) bool { return has[setting.Key.String()] == setting.Value })
}

// Rewrite changes a purser.toml until it has the wanted [scheduler]. Lines that are in the way become comments, and all others stay.
func Rewrite(text string, wanted *Scheduler) (string, error) {
	old, err := ReadScheduler(text)
	if err != nil {
		return "", err
	}
	changed := slices.Concat(wanted.Beyond(&old), old.Beyond(wanted))
	if len(changed) == 0 {
		return text, nil
	}
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += newline
	}
	text, marked := strings.CutPrefix(text, "\ufeff")
	parts := clauses(text)
	for i, c := range parts {
		if !c.header && c.key != nil && slices.ContainsFunc(changed, func(s Setting) bool { return within(s.Key, c.key) }) {
			parts[i] = clause{text: "# replaced: " + strings.ReplaceAll(strings.TrimSuffix(c.text, "\n"), "\n", "\n# ") + "\n"}
		}
	}
	rest := schedulerFile{DefaultScheduler()}
	if _, err := toml.Decode(join(parts), &rest); err != nil {
		return "", err
	}
	if text = join(insert(parts, wanted.Beyond(&rest.Scheduler), newline)); marked {
		text = "\ufeff" + text
	}
	if made, err := ReadScheduler(text); err != nil {
		return "", fmt.Errorf("with the new settings: %w", err)
	} else if made.Text() != wanted.Text() {
		return "", errors.New("the new settings do not fit into its tables")
	}
	return text, nil
}

func join(parts []clause) string {
	var text strings.Builder
	for _, c := range parts {
		text.WriteString(c.text)
	}
	return text.String()
}

// insert puts each setting under the longest header that it belongs to, because TOML lets no table be opened twice.
func insert(parts []clause, settings []Setting, newline string) []clause {
	root := toml.Key{"scheduler"}
	// A file may begin with scheduler.KEY = VALUE, and can then have no [scheduler].
	parts = slices.Insert(parts, 0, clause{header: true, key: toml.Key{}})
	firstTable := 1 + slices.IndexFunc(append(slices.Clip(parts[1:]), clause{header: true}), func(c clause) bool { return c.header })
	if !slices.ContainsFunc(parts[:firstTable], func(c clause) bool { return within(c.key, root) }) &&
		!slices.ContainsFunc(parts, func(c clause) bool { return c.header && slices.Equal(c.key, root) }) {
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
	for i := range maps.Keys(added) {
		parts[i].text += strings.Join(added[i], "")
	}
	return parts
}
