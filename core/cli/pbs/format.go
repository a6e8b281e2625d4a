package pbs

import (
	"cmp"
	"encoding/xml"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/platform/json"
	"purser/core/platform/system"
)

// formatter prints objects with all their attributes, as text, DSV, JSON or XML.
type formatter interface {
	// print adds an object. Formats of plain text put title before its name.
	print(title, name string, fields []dialect.Field)
	// finish prints what has been held back.
	finish() error
}

// formatOptions holds the values of -F and -D.
type formatOptions struct{ format, delimiter string }

// parseOption takes -F or -D, and ignores any other option.
func (f *formatOptions) parseOption(o pbstext.Option) error {
	switch o.Letter {
	case 'F':
		f.format = strings.ToLower(o.Value)
		if f.format != "json" && f.format != "dsv" {
			return o.Illegal("write json or dsv")
		}
	case 'D':
		f.delimiter = o.Value
		if o.Value == "" || strings.Contains(o.Value, `\`) {
			return o.Illegal("write a delimiter other than a backslash")
		}
	}
	return nil
}

func (f *formatOptions) checkFormat() error {
	if f.delimiter != "" && f.format != "dsv" {
		return pbstext.Usagef("-D needs -F dsv")
	}
	return nil
}

// newFormatter returns the formatter for -F, or nil without that option. JSON holds the objects under the key group.
func (f *formatOptions) newFormatter(c *console.Console, group string) formatter {
	switch f.format {
	case "json":
		return &jsonFormatter{Console: c, group: group, objects: jsonObject{}, seen: map[string]bool{}}
	case "dsv":
		delimiter := cmp.Or(f.delimiter, "|")
		// A backslash of the user's must not undo the one that guards a delimiter.
		escaper := strings.NewReplacer(`\`+delimiter, `\\\`+delimiter, delimiter, `\`+delimiter)
		return dsvFormatter{Console: c, delimiter: delimiter, escaper: escaper}
	}
	return nil
}

// textFormatter prints a line NAME = VALUE for each attribute, as qstat -f does.
type textFormatter struct {
	*console.Console
	unwrapped bool
}

func (t textFormatter) print(title, name string, fields []dialect.Field) {
	width := tableOf(t.Console).Texts.WrapWidth
	t.Printf("%s%s\n", title, name)
	for _, field := range fields {
		label := "    " + field.FullName() + " = "
		value := console.Printable(field.Text())
		if !t.unwrapped {
			value = wrap(value, len(label), width)
		}
		t.Print(label, value, "\n")
	}
	t.Printf("\n")
}

func (textFormatter) finish() error { return nil }

// wrap breaks a value that begins at a column into lines, where PBS does. Deleting each newline and tab undoes it.
func wrap(value string, column, width int) string {
	if column+len(value) < width {
		return value
	}
	var out strings.Builder
	out.Grow(2 * len(value))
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
			column++
			if column > width {
				out.WriteString("\n\t")
				column = 8
			}
		}
	}
	return strings.TrimSuffix(out.String(), "\n\t")
}

// dsvFormatter prints each object on one line, as delimiter-separated values.
type dsvFormatter struct {
	*console.Console
	delimiter string
	// escaper puts a backslash before each delimiter in a value.
	escaper *strings.Replacer
}

func (d dsvFormatter) print(title, name string, fields []dialect.Field) {
	d.Printf("%s%s", title, name)
	for _, field := range fields {
		text := field.Text()
		if field.Type == dialect.ListField {
			text = strings.ReplaceAll(text, " ", "")
		}
		text = d.escaper.Replace(console.Printable(text))
		if strings.HasSuffix(text, `\`) && field.Type != dialect.VariablesField {
			// The backslash must not seem to guard the delimiter that follows.
			text += " "
		}
		d.Printf("%s%s=%s", d.delimiter, field.FullName(), text)
	}
	d.Printf("\n")
}

func (dsvFormatter) finish() error { return nil }

// jsonObject is a JSON object that keeps its order.
type jsonObject []jsonMember

type jsonMember struct {
	key   string
	value any
}

// MarshalJSON encodes the members in their order.
func (o jsonObject) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, m := range o {
		key, _ := json.Marshal(m.key) // Any string can be encoded.
		value, err := json.Marshal(m.value)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, key...)
		text = append(text, ':')
		text = append(text, value...)
	}
	return append(text, '}'), nil
}

// jsonFormatter gathers the objects, and prints them at the end as one document in OpenPBS's form.
type jsonFormatter struct {
	*console.Console
	// group is the key of the objects in the document.
	group   string
	objects jsonObject
	// seen has the objects' names, which are keys and so must not repeat.
	seen map[string]bool
}

func (j *jsonFormatter) print(_, name string, fields []dialect.Field) {
	if j.seen[name] {
		return
	}
	var attributes jsonObject
	for _, group := range byAttribute(fields) {
		attributes = append(attributes, jsonMember{group[0].Name, jsonAttribute(group)})
	}
	j.seen[name] = true
	j.objects = append(j.objects, jsonMember{name, attributes})
}

// jsonAttribute returns the value of one attribute's fields. For a list of resources, that is an object.
func jsonAttribute(fields []dialect.Field) any {
	if fields[0].Resource == "" {
		return jsonValue(fields[0])
	}
	var resources jsonObject
	for _, field := range fields {
		resources = append(resources, jsonMember{field.Resource, jsonValue(field)})
	}
	return resources
}

func jsonValue(field dialect.Field) any {
	switch field.Type {
	case dialect.NumberField:
		return json.Number(field.Text())
	case dialect.ListField:
		return field.Raw
	case dialect.VariablesField:
		var variables jsonObject
		for _, entry := range field.Raw {
			name, value, _ := strings.Cut(entry, "=")
			variables = append(variables, jsonMember{name, value})
		}
		return variables
	}
	return field.Text()
}

func (j *jsonFormatter) finish() error {
	return console.JSON(j.Console, jsonObject{
		{"timestamp", time.Now().Unix()},
		{"pbs_version", system.Version()},
		{"pbs_server", j.Client.Server},
		{j.group, j.objects},
	})
}

// byAttribute gathers the fields that are resources of one attribute.
func byAttribute(fields []dialect.Field) (groups [][]dialect.Field) {
	for _, field := range fields {
		if field.Resource == "" {
			field.Name, field.Resource, _ = strings.Cut(field.Name, ".")
		}
		i := slices.IndexFunc(groups, func(group []dialect.Field) bool { return group[0].Name == field.Name })
		if i >= 0 && field.Resource != "" {
			groups[i] = append(groups[i], field)
		} else {
			groups = append(groups, []dialect.Field{field})
		}
	}
	return groups
}

// xmlElement is an element of XML that has either text or children.
type xmlElement struct {
	XMLName  xml.Name
	Text     string       `xml:",chardata"`
	Children []xmlElement `xml:",any"`
}

func newElement(name, text string) xmlElement {
	return xmlElement{XMLName: xml.Name{Local: name}, Text: text}
}

// xmlFormatter prints TORQUE's XML, in which a document is one line.
type xmlFormatter struct {
	*console.Console
	// kind is the element for each object, and key the element in it that has the object's name.
	kind, key string
	// declared is true if each document follows an XML declaration.
	declared bool
	// separately is true if each job is a document of its own. Arrays and their members wait for the next document.
	separately bool
	objects    []xmlElement
	err        error
}

func (x *xmlFormatter) print(_, name string, fields []dialect.Field) {
	whole := xmlElement{XMLName: xml.Name{Local: x.kind}, Children: []xmlElement{newElement(x.key, name)}}
	for _, group := range byAttribute(fields) {
		attribute := newElement(group[0].Name, "")
		for _, field := range group {
			text := pick(field.Type == dialect.TimeField, strings.Join(field.Raw, ""), field.Text())
			if field.Resource == "" {
				attribute.Text = text
			} else {
				attribute.Children = append(attribute.Children, newElement(field.Resource, text))
			}
		}
		whole.Children = append(whole.Children, attribute)
	}
	x.objects = append(x.objects, whole)
	if x.separately && !strings.Contains(name, "[") {
		x.flush()
	}
}

// flush prints the objects so far as one document.
func (x *xmlFormatter) flush() {
	text, err := xml.Marshal(xmlElement{XMLName: xml.Name{Local: "Data"}, Children: x.objects})
	x.objects = nil
	if err != nil {
		x.err = err
	}
	x.Printf("%s%s\n", pick(x.declared, "<?xml version=\"1.0\"?>\n", ""), console.EscapeEncoded(text, "&#x%X;"))
}

func (x *xmlFormatter) finish() error {
	if !x.separately || len(x.objects) > 0 {
		x.flush()
	}
	return x.err
}
