package httpapi

import (
	"cmp"
	"encoding"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// schema is a JSON Schema, as far as the document needs one.
type schema struct {
	Ref         string             `json:"$ref,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type,omitempty"`
	Format      string             `json:"format,omitempty"`
	Encoding    string             `json:"contentEncoding,omitempty"`
	Examples    []string           `json:"examples,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	MinItems    int                `json:"minItems,omitempty"`
	MaxItems    int                `json:"maxItems,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Values      *schema            `json:"additionalProperties,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
}

// schemaNames has the types whose own name is taken, or is not exported.
var schemaNames = map[string]string{
	"httpapi.empty":     "Nothing",
	"api.ChunkCount":    "Pieces",
	"api.Condition":     "NodeCondition",
	"api.NodeResources": "Share",
	"api.Token":         "JoinToken",
	"api.TokenRequest":  "JoinTokenRequest",
	"api.TokenStatus":   "JoinTokenStatus",
}

// describer turns wire types into schemas, and their comments into descriptions.
type describer struct {
	*testing.T
	// comments and constants are by such names as model.Job and model.Job.Spec.
	comments    map[string]string
	constants   map[string][]string
	schemas     map[string]*schema
	types       map[string]reflect.Type
	inResponses bool
}

func newDescriber(t *testing.T) *describer {
	d := &describer{
		T:         t,
		comments:  map[string]string{},
		constants: map[string][]string{},
		schemas:   map[string]*schema{},
		types:     map[string]reflect.Type{},
	}
	for _, name := range []string{"api", "model", "model/resource"} {
		files, _ := filepath.Glob("../../" + name + "/*.go")
		for _, file := range files {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			source, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ParseComments)
			if err != nil {
				t.Fatal(err)
			}
			for _, declaration := range source.Decls {
				if general, is := declaration.(*ast.GenDecl); is {
					d.read(filepath.Base(name)+".", general)
				}
			}
		}
	}
	return d
}

// read records the comments of a declaration's types and fields, and the values of its string constants.
func (d *describer) read(prefix string, declaration *ast.GenDecl) {
	oneLine := func(comment *ast.CommentGroup) string { return strings.Join(strings.Fields(comment.Text()), " ") }
	for _, spec := range declaration.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			d.comments[prefix+spec.Name.Name] = oneLine(declaration.Doc)
			if record, is := spec.Type.(*ast.StructType); is {
				for _, f := range record.Fields.List {
					for _, name := range f.Names {
						d.comments[prefix+spec.Name.Name+"."+name.Name] = oneLine(f.Doc)
					}
				}
			}
		case *ast.ValueSpec:
			if kind, is := spec.Type.(*ast.Ident); is && len(spec.Values) == 1 {
				if literal, is := spec.Values[0].(*ast.BasicLit); is && literal.Kind == token.STRING {
					value, _ := strconv.Unquote(literal.Value)
					d.constants[prefix+kind.Name] = append(d.constants[prefix+kind.Name], value)
				}
			}
		}
	}
}

// field is a member of a JSON object.
type field struct {
	name, comment string
	kind          reflect.Type
	isOptional    bool
}

// fields returns a struct's JSON fields, with those of embedded types that are not shadowed.
func (d *describer) fields(t reflect.Type) (fields []field) {
	var embedded []field
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous && name == "" {
			embedded = append(embedded, d.fields(f.Type)...)
		} else if f.IsExported() && name != "-" {
			comment := d.comments[t.String()+"."+f.Name]
			fields = append(fields, field{cmp.Or(name, f.Name), comment, f.Type, options != ""})
		}
	}
	for _, f := range embedded {
		if !slices.ContainsFunc(fields, func(own field) bool { return own.name == f.name }) {
			fields = append(fields, f)
		}
	}
	return fields
}

// describe refers to a named type, and spells out any other.
func (d *describer) describe(t reflect.Type) *schema {
	switch {
	case t == nil:
		return nil
	case t.Kind() == reflect.Pointer:
		return d.describe(t.Elem())
	case !strings.HasPrefix(t.PkgPath(), "purser/"):
		return d.spell(t)
	}
	name := cmp.Or(schemaNames[t.String()], t.Name())
	if known := d.types[name]; known == nil {
		d.types[name] = t
		s := d.spell(t)
		s.Description = d.comments[t.String()]
		s.Examples = d.constants[t.String()]
		d.schemas[name] = s
	} else if known != t {
		d.Errorf("%s and %s need different names", known, t)
	}
	return &schema{Ref: path.Join("#/components/schemas", name)}
}

// describeNullable is describe for a value that is written as null, and not left out, if it is nil.
func (d *describer) describeNullable(t reflect.Type) *schema {
	if kind := t.Kind(); (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && !isText(t) {
		return &schema{AnyOf: []*schema{d.describe(t), {Type: "null"}}}
	}
	return d.describe(t)
}

func isText(t reflect.Type) bool {
	return t.Kind() != reflect.Pointer && t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// spell returns a type's own schema, and never a reference to it.
func (d *describer) spell(t reflect.Type) *schema {
	switch kind := t.Kind(); {
	case isText(t), kind == reflect.String:
		return &schema{Type: "string"}
	case kind == reflect.Bool:
		return &schema{Type: "boolean"}
	case kind == reflect.Float64:
		return &schema{Type: "number"}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return &schema{Type: "string", Encoding: "base64"}
	case kind == reflect.Array:
		return &schema{Type: "array", Items: d.describeNullable(t.Elem()), MinItems: t.Len(), MaxItems: t.Len()}
	case kind == reflect.Slice:
		return &schema{Type: "array", Items: d.describeNullable(t.Elem())}
	case kind == reflect.Map:
		return &schema{Type: "object", Values: d.describeNullable(t.Elem())}
	case kind != reflect.Struct:
		return &schema{Type: "integer", Format: "int64"}
	}
	s := &schema{Type: "object", Properties: map[string]*schema{}}
	for _, f := range d.fields(t) {
		property := d.describeNullable(f.kind)
		if f.isOptional {
			property = d.describe(f.kind)
		} else if d.inResponses {
			s.Required = append(s.Required, f.name)
		}
		property.Description = f.comment
		s.Properties[f.name] = property
	}
	return s
}
