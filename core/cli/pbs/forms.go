package pbs

import (
	"encoding/json"
	"encoding/xml"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/system"
)

// form prints objects with all their attributes.
type form interface {
	print(title, name string, fields []model.Field)
	finish() error
}

// formChoice is -F and -D.
type formChoice struct{ format, delimiter string }

func (f *formChoice) take(o pbstext.Option) error {
	switch o.Letter {
	case 'F':
		f.format = strings.ToLower(o.Value)
		return pick(f.format != "json" && f.format != "dsv", o.Illegal("write json or dsv"), nil)
	case 'D':
		f.delimiter = o.Value
		return pick(o.Value == "" || strings.Contains(o.Value, `\`), o.Illegal("write a delimiter other than a backslash"), nil)
	}
	return nil
}

func (f *formChoice) check() error {
	return pick(f.delimiter != "" && f.format != "dsv", pbstext.Usagef("-D goes with -F dsv"), nil)
}

// open is nil if no format was chosen. JSON holds the objects under the key group.
func (f *formChoice) open(c *console.Console, group string) form {
	switch f.format {
	case "json":
		return &jsonForm{Console: c, group: group, objects: ordered{}}
	case "dsv":
		return dsvForm{c, pick(f.delimiter == "", "|", f.delimiter)}
	}
	return nil
}

type textForm struct {
	*console.Console
	unwrapped bool
}

func (t textForm) print(title, name string, fields []model.Field) {
	t.Printf("%s%s\n", title, name)
	for _, field := range fields {
		label, value := "    "+field.FullName()+" = ", console.Printable(field.Text())
		if !t.unwrapped {
			value = wrap(value, len(label), pick(isOpenPBS(t.Console), 78, 77))
		}
		t.Printf("%s%s\n", label, value)
	}
	t.Printf("\n")
}

func (textForm) finish() error { return nil }

// wrap breaks a value where PBS does. Deleting each newline and tab undoes it.
func wrap(value string, column, width int) string {
	if column+len(value) < width {
		return value
	}
	var out strings.Builder
	for i, piece := range strings.Split(value, ",") {
		if i > 0 {
			out.WriteByte(',')
		}
		if length := utf8.RuneCountInString(piece); column+length < width {
			out.WriteString(piece)
			column += length
			continue
		}
		if i > 0 {
			out.WriteString("\n\t")
			column = 9
		}
		for _, r := range piece {
			out.WriteRune(r)
			if column++; column > width {
				out.WriteString("\n\t")
				column = 8
			}
		}
	}
	return strings.TrimSuffix(out.String(), "\n\t")
}

type dsvForm struct {
	*console.Console
	delimiter string
}

func (d dsvForm) print(title, name string, fields []model.Field) {
	d.Printf("%s%s", title, name)
	for _, field := range fields {
		text := console.Printable(pick(field.Type == model.ListField, strings.ReplaceAll(field.Text(), " ", ""), field.Text()))
		// A backslash of the user's must not undo the one that guards a delimiter.
		text = strings.NewReplacer(`\`+d.delimiter, `\\\`+d.delimiter, d.delimiter, `\`+d.delimiter).Replace(text)
		d.Printf("%s%s=%s", d.delimiter, field.FullName(), text+pick(strings.HasSuffix(text, `\`) && field.Type != model.VariablesField, " ", ""))
	}
	d.Printf("\n")
}

func (dsvForm) finish() error { return nil }

// ordered is a JSON object that keeps its order.
type ordered []member

type member struct {
	key   string
	value any
}

// MarshalJSON leaves all quoting to the encoder.
func (o ordered) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, m := range o {
		key, _ := json.Marshal(m.key) // Any string can be encoded.
		value, err := json.Marshal(m.value)
		if err != nil {
			return nil, err
		}
		text = append(append(append(append(text, pick(i > 0, ",", "")...), key...), ':'), value...)
	}
	return append(text, '}'), nil
}

type jsonForm struct {
	*console.Console
	group   string
	objects ordered
	seen    map[string]bool
}

func (j *jsonForm) print(_, name string, fields []model.Field) {
	if j.seen == nil {
		j.seen = map[string]bool{}
	}
	if j.seen[name] {
		return
	}
	var attributes ordered
	for _, group := range byAttribute(fields) {
		var nested ordered
		for _, field := range group {
			nested = append(nested, member{field.Resource, jsonValue(field)})
		}
		attributes = append(attributes, member{group[0].Name, pick[any](group[0].Resource == "", nested[0].value, nested)})
	}
	j.seen[name], j.objects = true, append(j.objects, member{name, attributes})
}

func jsonValue(field model.Field) any {
	switch field.Type {
	case model.NumberField:
		return json.Number(field.Text())
	case model.ListField:
		return field.Raw
	case model.VariablesField:
		var variables ordered
		for _, entry := range field.Raw {
			name, value, _ := strings.Cut(entry, "=")
			variables = append(variables, member{name, value})
		}
		return variables
	}
	return field.Text()
}

func (j *jsonForm) finish() error {
	return console.JSON(j.Console, ordered{{"timestamp", time.Now().Unix()}, {"pbs_version", system.Version()}, {"pbs_server", j.Client.Server}, {j.group, j.objects}})
}

// byAttribute gathers the fields that are resources of one attribute.
func byAttribute(fields []model.Field) (groups [][]model.Field) {
	for _, field := range fields {
		if field.Resource == "" {
			field.Name, field.Resource, _ = strings.Cut(field.Name, ".")
		}
		if i := slices.IndexFunc(groups, func(group []model.Field) bool { return group[0].Name == field.Name }); i >= 0 && field.Resource != "" {
			groups[i] = append(groups[i], field)
		} else {
			groups = append(groups, []model.Field{field})
		}
	}
	return groups
}

// element is XML with either text or children.
type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

func named(name, text string) element { return element{XMLName: xml.Name{Local: name}, Text: text} }

// xmlForm is TORQUE's: one document on one line, or with separately set, one for each job.
type xmlForm struct {
	*console.Console
	kind, key  string
	declared   bool
	separately bool
	objects    []element
	err        error
}

func (x *xmlForm) print(_, name string, fields []model.Field) {
	whole := element{XMLName: xml.Name{Local: x.kind}, Children: []element{named(x.key, name)}}
	for _, group := range byAttribute(fields) {
		attribute := named(group[0].Name, "")
		for _, field := range group {
			if text := pick(field.Type == model.MomentField, strings.Join(field.Raw, ""), field.Text()); field.Resource == "" {
				attribute.Text = text
			} else {
				attribute.Children = append(attribute.Children, named(field.Resource, text))
			}
		}
		whole.Children = append(whole.Children, attribute)
	}
	if x.objects = append(x.objects, whole); x.separately && !strings.Contains(name, "[") {
		x.flush()
	}
}

func (x *xmlForm) flush() {
	text, err := xml.Marshal(element{XMLName: xml.Name{Local: "Data"}, Children: x.objects})
	if x.objects = nil; err != nil {
		x.err = err
	}
	x.Printf("%s%s\n", pick(x.declared, "<?xml version=\"1.0\"?>\n", ""), console.Inert(text, "&#x%X;"))
}

func (x *xmlForm) finish() error {
	if !x.separately || len(x.objects) > 0 {
		x.flush()
	}
	return x.err
}
