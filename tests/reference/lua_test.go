package reference

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// annotationsFile describes the API of hooks. A test in lua/vm checks that it has exactly the names that hooks get.
const annotationsFile = "etc/types/purser.lua"

// definition is a class, an alias or a function in the annotations.
type definition struct {
	// prose has the paragraphs of its description.
	prose []string
	// tags has what follows each tag such as @field, by the tag's name.
	tags map[string][]string
	// function is such as purser.queue(name) or Job:hold(reason). It is empty for a class or an alias.
	function string
}

// readDefinitions reads the annotations, in which blank lines separate the definitions.
func readDefinitions(t *testing.T) (definitions []definition) {
	for block := range strings.SplitSeq(readFile(t, annotationsFile), "\n\n") {
		d := definition{tags: map[string][]string{}}
		var comment string
		for line := range strings.SplitSeq(block, "\n") {
			if tagged, isTag := strings.CutPrefix(line, "---@"); isTag {
				tag, rest, _ := strings.Cut(tagged, " ")
				d.tags[tag] = append(d.tags[tag], rest)
			} else if text, isProse := strings.CutPrefix(line, "---"); isProse {
				comment += text + "\n"
			} else if function, isFunction := strings.CutPrefix(line, "function "); isFunction {
				d.function = strings.TrimSuffix(function, " end")
			}
		}
		if d.function == "" && d.tags["class"] == nil && d.tags["alias"] == nil {
			continue
		}
		if comment == "" {
			t.Errorf("%s: this needs a description:\n%s", annotationsFile, block)
		}
		for paragraph := range strings.SplitSeq(comment, "\n\n") {
			d.prose = append(d.prose, wrap(fromComment(strings.ReplaceAll(paragraph, "\n", " ")), ""))
		}
		definitions = append(definitions, d)
	}
	return definitions
}

func luaParts(t *testing.T) parts {
	var objects, functions, aliases, classNames []string
	events := newTable("Event", "Handler", "It may return")
	for _, d := range readDefinitions(t) {
		switch {
		case d.tags["class"] != nil:
			name, blocks := d.class(t)
			classNames = append(classNames, "["+name+"]("+anchor(name)+")")
			objects = append(objects, blocks...)
		case d.tags["alias"] != nil:
			name, meaning, _ := strings.Cut(d.tags["alias"][0], " ")
			item := "- **" + withoutPrefix(name) + "** is " + typeCode(meaning) + ". " + strings.Join(d.prose, " ")
			aliases = append(aliases, wrap(strings.ReplaceAll(item, "\n", " "), "  "))
		case strings.HasPrefix(d.function, "purser."):
			d.takeEvents(t, &events)
			functions = append(functions, d.call(t, "### "+code(d.function))...)
		default:
			// A method follows its class. Job:hold is written job:hold, as hooks call it.
			method := strings.ToLower(d.function[:1]) + d.function[1:]
			objects = append(objects, d.call(t, "#### "+code(method))...)
		}
	}
	return parts{
		"index":     wrap("The objects are "+strings.Join(classNames, ", ")+".", ""),
		"events":    events.String(),
		"objects":   joinBlocks(objects),
		"functions": joinBlocks(functions),
		"aliases":   strings.Join(aliases, "\n"),
	}
}

func withoutPrefix(text string) string { return strings.ReplaceAll(text, "purser.", "") }

func typeCode(text string) string { return code(withoutPrefix(text)) }

// cutDescription divides a tag's text at the # that begins its description.
func cutDescription(t *testing.T, text string) (declaration, description string) {
	declaration, description, _ = strings.Cut(text, " # ")
	if description == "" {
		t.Errorf("%s: %q needs a description after a #", annotationsFile, text)
	}
	return declaration, fromComment(description)
}

// class returns a class's name, and its section of the page.
func (d definition) class(t *testing.T) (name string, blocks []string) {
	name, parent, _ := strings.Cut(withoutPrefix(d.tags["class"][0]), ": ")
	blocks = append([]string{"### " + name}, d.prose...)
	if parent != "" {
		blocks = append(blocks, "It has every field of ["+parent+"]("+anchor(parent)+"), and these:")
	}
	rows := newTable("Field", "Type", "Meaning")
	for _, field := range d.tags["field"] {
		declaration, description := cutDescription(t, field)
		fieldName, fieldType, _ := strings.Cut(declaration, " ")
		rows.add(code(fieldName), typeCode(fieldType), description)
	}
	return name, append(blocks, rows.String())
}

// call returns the section for a function or a method.
func (d definition) call(t *testing.T, heading string) []string {
	var items []string
	add := func(name, valueType, description string) {
		items = append(items, wrap("- "+name+" ("+typeCode(valueType)+"): "+description, "  "))
	}
	for _, parameter := range d.tags["param"] {
		declaration, description := cutDescription(t, parameter)
		name, valueType, _ := strings.Cut(declaration, " ")
		add(code(name), valueType, description)
	}
	for _, result := range d.tags["return"] {
		declaration, description := cutDescription(t, result)
		space := strings.LastIndexByte(declaration, ' ')
		if space < 0 {
			t.Fatalf("%s: the result %q needs a name after its type", annotationsFile, result)
		}
		add("Returns "+code(declaration[space+1:]), declaration[:space], description)
	}
	return slices.Concat([]string{heading}, d.prose, []string{strings.Join(items, "\n")})
}

// takeEvents adds a row to the table of events for each form of purser.on, and does nothing for another function. The
// annotations give the first form as the parameters' own types, so those are replaced by general ones.
func (d definition) takeEvents(t *testing.T, events *table) {
	if d.tags["overload"] == nil {
		return
	}
	parameters := d.tags["param"]
	event, eventDescription := cutDescription(t, parameters[0])
	handler, handlerDescription := cutDescription(t, parameters[1])
	parameters[0] = "event string # " + eventDescription
	parameters[1] = "handler function # " + handlerDescription

	form := regexp.MustCompile(`event:? "(\w+)", handler:? \(?fun(\([^)]*\))(?:: ([^)]*))?`)
	for _, text := range append([]string{event + ", " + handler}, d.tags["overload"]...) {
		match := form.FindStringSubmatch(text)
		if match == nil {
			t.Fatalf("%s: cannot find the event and the handler in %q", annotationsFile, text)
		}
		results := "nothing"
		if match[3] != "" {
			results = typeCode(match[3])
		}
		events.add(code(match[1]), typeCode("function"+match[2]), results)
	}
}
