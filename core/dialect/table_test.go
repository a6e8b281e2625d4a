package dialect

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"purser/core/api"
	"purser/core/model"
)

// optionalFields names the fields of Table whose comments say what their zero value means.
var optionalFields = []string{"QueryOtherJobs", "failedDependencyStatus", "aliases", "QmgrCommand"}

// unsetFields returns the required fields of a struct, and of the structs in it, that have their zero value.
func unsetFields(value reflect.Value) (names []string) {
	for i := range value.NumField() {
		field := value.Field(i)
		name := value.Type().Field(i).Name
		switch {
		case field.Kind() == reflect.Struct:
			names = append(names, unsetFields(field)...)
		case field.IsZero() && field.Kind() != reflect.Bool && !slices.Contains(optionalFields, name):
			names = append(names, name)
		}
	}
	return names
}

func TestEveryTableHasEveryRequiredField(t *testing.T) {
	for _, table := range tables {
		if unset := unsetFields(reflect.ValueOf(*table)); len(unset) > 0 {
			t.Errorf("the table of %q lacks %v", table.Name, unset)
		}
	}
}

func TestEveryTableIsFoundByAValidName(t *testing.T) {
	for _, table := range tables {
		if err := table.Name.Check(); err != nil {
			t.Error(err)
		}
		if Of(table.Name) != table {
			t.Errorf("Of(%q) returns another table", table.Name)
		}
	}
	if name := Of("").Name; name != model.Torque {
		t.Errorf("the default is %q, want torque", name)
	}
}

func TestEveryTableHasRefusalsForTheSameCodes(t *testing.T) {
	codes := func(table *Table) (codes []model.Code) {
		for _, refusal := range table.refusals {
			codes = append(codes, refusal.Code)
		}
		slices.Sort(codes)
		return codes
	}
	want := slices.Compact(codes(&torque))
	for _, table := range tables {
		if got := codes(table); !slices.Equal(got, want) {
			t.Errorf("%s has refusals for %v, want one for each of %v", table.Name, got, want)
		}
	}
}

func TestAnAttributeIsShownByItsDialectsNameAndFoundByAny(t *testing.T) {
	var server api.ServerStatus
	edit := model.Edit{Attribute: "MAX_ARRAY_SIZE", Op: model.Assign, Value: "7"}
	if _, err := ServerTable().Apply(&server, edit, nil); err != nil {
		t.Fatal(err)
	}
	names := map[model.Dialect]string{model.Torque: "max_job_array_size", model.OpenPBS: "max_array_size"}
	for dialect, name := range names {
		fields := ServerTable().Fields(&server, dialect)
		if !slices.ContainsFunc(fields, func(f Field) bool { return f.Name == name && f.Text() == "7" }) {
			t.Errorf("%s does not show %s = 7: %v", dialect, name, fields)
		}
	}
}

// isDialectName tells whether an expression is the constant for a dialect, such as model.Torque, or its text.
func isDialectName(expr ast.Expr) bool {
	var name string
	switch expr := ast.Unparen(expr).(type) {
	case *ast.BasicLit:
		name = strings.Trim(expr.Value, "\"`")
	case *ast.SelectorExpr:
		if pkg, ok := expr.X.(*ast.Ident); ok && pkg.Name == "model" {
			name = strings.ToLower(expr.Sel.Name)
		}
	}
	return slices.ContainsFunc(tables, func(table *Table) bool { return string(table.Name) == name })
}

// dialectComparisons returns where a file compares something with a dialect's name.
func dialectComparisons(file *ast.File) (found []token.Pos) {
	ast.Inspect(file, func(node ast.Node) bool {
		var operands []ast.Expr
		switch node := node.(type) {
		case *ast.BinaryExpr:
			if node.Op == token.EQL || node.Op == token.NEQ {
				operands = []ast.Expr{node.X, node.Y}
			}
		case *ast.CaseClause:
			operands = node.List
		}
		if slices.ContainsFunc(operands, isDialectName) {
			found = append(found, node.Pos())
		}
		return true
	})
	return found
}

func TestDialectComparisonsAreFound(t *testing.T) {
	const source = `package p
		func f(d model.Dialect) {
			_ = d == model.OpenPBS
			_ = (model.Torque) != d
			_ = d == "cplant"
			switch d {
			case "", model.Cplant:
			}
			_ = Of(model.OpenPBS) == nil
		}`
	file, err := parser.ParseFile(token.NewFileSet(), "p.go", source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	if found := dialectComparisons(file); len(found) != 4 {
		t.Errorf("found %d comparisons, want 4", len(found))
	}
}

// TestNoCodeComparesDialects keeps the differences between dialects in their tables. Even the look-ups need no
// exception, because they search a list.
func TestNoCodeComparesDialects(t *testing.T) {
	files := token.NewFileSet()
	check := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, pos := range dialectComparisons(file) {
			t.Errorf("%s tests for one dialect; add a field to dialect.Table instead", files.Position(pos))
		}
		return nil
	}
	dirs := []string{
		"core/state", "core/sched", "core/admit", "core/head", "core/store", "core/dialect", "core/cli", "agent", "lua",
	}
	for _, dir := range dirs {
		if err := filepath.WalkDir(filepath.Join("..", "..", dir), check); err != nil {
			t.Error(err)
		}
	}
}
