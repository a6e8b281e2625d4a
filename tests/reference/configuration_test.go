package reference

import (
	"cmp"
	"encoding"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"purser/core/config"
	"purser/tests/harness"
)

const configurationFile = "etc/purser.toml"

// tomlTable is a table of the shipped purser.toml, with the comment above it.
type tomlTable struct {
	// header is such as [agent] or [[agent.gpu]]. It is empty for the keys at the top of the file.
	header  string
	comment string
	keys    []tomlKey
}

// tomlKey is a key that the shipped purser.toml shows, commented out.
type tomlKey struct {
	name, value string
	comment     string
	// defaultText is what follows "Default:" in the comment. If there is none, value is the default.
	defaultText string
}

// readTables reads the shipped purser.toml. Blank lines divide it into paragraphs. After the first, each is a comment
// followed by one table's header or one key.
func readTables(t *testing.T) []tomlTable {
	tables := []tomlTable{{}}
	paragraphs := strings.Split(strings.TrimSpace(readFile(t, configurationFile)), "\n\n")
	for _, paragraph := range paragraphs[1:] {
		lines := strings.Split(paragraph, "\n")
		last := strings.TrimPrefix(lines[len(lines)-1], "#")
		comment := joinComment(t, lines[:len(lines)-1])
		if comment == "" {
			t.Errorf("%s: %s needs a comment", configurationFile, last)
		}
		if strings.HasPrefix(last, "[") {
			tables = append(tables, tomlTable{header: last, comment: comment})
			continue
		}
		var key tomlKey
		key.name, key.value, _ = strings.Cut(last, " = ")
		key.comment, key.defaultText, _ = strings.Cut(comment, " Default: ")
		current := &tables[len(tables)-1]
		current.keys = append(current.keys, key)
	}
	return tables
}

func joinComment(t *testing.T, lines []string) string {
	var words []string
	for _, line := range lines {
		text, isComment := strings.CutPrefix(line, "# ")
		if !isComment {
			t.Errorf("%s: %s needs a blank line after it", configurationFile, line)
		}
		words = append(words, text)
	}
	return strings.Join(words, " ")
}

func configurationParts(t *testing.T) parts {
	var blocks []string
	for _, table := range readTables(t) {
		if table.header == "" {
			blocks = append(blocks, "## Keys at the top of the file")
		} else {
			blocks = append(blocks, "## "+code(table.header), wrap(fromComment(table.comment), ""))
		}
		var items []string
		for _, key := range table.keys {
			items = append(items, wrap(key.listItem(), "  "))
		}
		if items != nil {
			blocks = append(blocks, strings.Join(items, "\n"))
		}
	}
	return parts{"tables": joinBlocks(blocks)}
}

func (k tomlKey) listItem() string {
	item := "- **" + code(k.name) + "**: " + fromComment(k.comment)
	if k.defaultText == "" {
		return item + " Default: " + code(k.value) + "."
	}
	return item + " Default: " + fromComment(k.defaultText) + " Example: " + code(k.value) + "."
}

// path returns the table's full name, with NAME in place of a name that the site chooses, such as alice.
func (table tomlTable) path() string {
	name := strings.Trim(table.header, "[]")
	return regexp.MustCompile(`^(\w+\.\w+)\.\w+$`).ReplaceAllString(name, "$1.NAME")
}

// fullName joins the names of a table and a key. The table's may be empty.
func fullName(table, key string) string { return strings.TrimPrefix(table+"."+key, ".") }

// setting is a key that config.Config decodes.
type setting struct {
	// field is the Go field, such as Member.Priority. Several tables may share one.
	field        string
	defaultValue reflect.Value
}

// schema has the tables and the keys of config.Config, by their full names.
type schema struct {
	tables   []string
	settings map[string]setting
}

func newSchema(t *testing.T) *schema {
	s := &schema{settings: map[string]setting{}}
	s.addFields("", reflect.ValueOf(*load(t, "")))
	return s
}

func (s *schema) addFields(table string, object reflect.Value) {
	for field, value := range object.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		path := fullName(table, name)
		kind := field.Type.Kind()
		switch {
		case field.Anonymous:
			s.addFields(table, value)
		case name == "":
		case isTable(field.Type):
			s.addTable(path, value)
		case kind == reflect.Map && isTable(field.Type.Elem()):
			s.addTable(path+".NAME", reflect.Zero(field.Type.Elem()))
		case kind == reflect.Map && field.Type.Elem().Kind() == reflect.Float64:
			// The site chooses the keys of a table of prices.
			s.tables = append(s.tables, path)
			s.settings[path+".NAME"] = setting{field: object.Type().Name() + "." + field.Name, defaultValue: value}
		case kind == reflect.Slice && isTable(field.Type.Elem()) && !isReadFromText(field.Type):
			s.addTable(path, reflect.Zero(field.Type.Elem()))
		default:
			s.settings[path] = setting{field: object.Type().Name() + "." + field.Name, defaultValue: value}
		}
	}
}

func (s *schema) addTable(path string, object reflect.Value) {
	s.tables = append(s.tables, path)
	s.addFields(path, object)
}

func isTable(t reflect.Type) bool { return t.Kind() == reflect.Struct && !isReadFromText(t) }

func isReadFromText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func load(t *testing.T, text string) *config.Config {
	t.Helper()
	file := config.File(t.TempDir())
	harness.Check(t, os.WriteFile(file, []byte(text), 0o600))
	loaded, err := config.Load(file)
	harness.Check(t, err)
	return loaded
}

// A key that several tables share, as those of users and groups do, need be shown in only one of them.
func TestTheShippedConfigurationShowsEveryKey(t *testing.T) {
	known := newSchema(t)
	var shownTables, shownFields []string
	for _, table := range readTables(t) {
		shownTables = append(shownTables, table.path())
		for _, key := range table.keys {
			name := fullName(table.path(), key.name)
			s, exists := known.settings[name]
			if !exists {
				s, exists = known.settings[table.path()+".NAME"]
			}
			if !exists {
				t.Errorf("%s shows %s, which core/config does not have", configurationFile, name)
			}
			shownFields = append(shownFields, s.field)
		}
	}
	for _, table := range known.tables {
		if !slices.Contains(shownTables, table) {
			t.Errorf("add the table [%s] to %s", table, configurationFile)
		}
	}
	for name, s := range known.settings {
		if !slices.Contains(shownFields, s.field) {
			t.Errorf("add the key %s to %s", name, configurationFile)
		}
	}
}

func TestTheShippedConfigurationShowsTheRealDefaults(t *testing.T) {
	known := newSchema(t)
	for _, table := range readTables(t) {
		without := load(t, table.header)
		for _, key := range table.keys {
			name := fullName(table.path(), key.name)
			inWords := key.defaultText != "" && !strings.HasPrefix(key.defaultText, `"`)
			if inWords {
				// Words are for a key that has no fixed default. The host's name is filled in when the file is read.
				if s, exists := known.settings[name]; exists && !s.defaultValue.IsZero() && name != "name" {
					t.Errorf("%s should show the default of %s, which is %v", configurationFile, name, s.defaultValue)
				}
				continue
			}
			shown := cmp.Or(strings.TrimSuffix(key.defaultText, "."), key.value)
			if with := load(t, table.header+"\n"+key.name+" = "+shown); !reflect.DeepEqual(with, without) {
				t.Errorf(`%s shows %s = %s, which is not the default; correct it, or add "Default: ..." to its comment`,
					configurationFile, name, shown)
			}
		}
	}
}
