package settings

import (
	"fmt"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// These bound the work of reading a dump, in which one short line can name many nodes.
const (
	maxDumpObjects = 100_000
	maxDumpEdits   = 1_000_000
)

// Dump is the settings that a qmgr script would give to a cluster that has none.
type Dump struct {
	file string
	// notices name the lines that were skipped.
	notices []string
	catalog resource.Catalog
	// server is nil if the script sets nothing on it.
	server *api.ServerStatus
	queues map[string]*api.QueueStatus
	// nodes is indexed by the names under which the cluster has them.
	nodes map[string]*api.NodeStatus
	// lines has the last line that set each attribute. The empty attribute stands for any line about the object.
	lines map[attributeKey]int
	// cutIn is the kind of the last statement, if the last line has no end. Otherwise it is empty.
	cutIn model.Kind
}

// attributeKey names one attribute of one object.
type attributeKey struct {
	kind              model.Kind
	object, attribute string
}

// errorAt puts the file's name before an error, and the line's number unless that is zero.
func (d *Dump) errorAt(line int, err error) error {
	refusal := model.AsError(err)
	if refusal.Code == model.Internal {
		// The parsers' errors have no code.
		refusal.Code = model.BadSyntax
	}
	if line == 0 {
		return model.Errorf(refusal.Code, "%s: %s", d.file, refusal.Message)
	}
	return model.Errorf(refusal.Code, "%s:%d: %s", d.file, line, refusal.Message)
}

// ServerError returns an error about an attribute of the server, with the line that sets it if there is one.
func (d *Dump) ServerError(attribute string, err error) error {
	return d.errorAt(d.lines[attributeKey{model.ServerKind, d.server.Name, attribute}], err)
}

// dumpReader runs a script's statements on a Dump. The view only tells it what the cluster's objects are called.
type dumpReader struct {
	*Dump
	view      *state.State
	statement *pbstext.Statement
	// edits counts the work so far.
	edits   int
	noticed map[string]bool
	// createdAs has the name by which the script created each node.
	createdAs map[string]string
	// newNodes has the nodes that the cluster lacks, by their short names.
	newNodes map[string][]string

	resourceTable dialect.Attributes[resource.Definition]
	queueTable    dialect.Attributes[api.QueueStatus]
	serverTable   dialect.Attributes[api.ServerStatus]
	nodeTable     dialect.Attributes[api.NodeStatus]
}

// ReadDump reads a qmgr script. Its errors name the file and the line.
func ReadDump(view *state.State, file, text string) (*Dump, error) {
	d := &Dump{
		file:    file,
		catalog: resource.Catalog{},
		queues:  map[string]*api.QueueStatus{},
		nodes:   map[string]*api.NodeStatus{},
		lines:   map[attributeKey]int{},
	}
	if len(text) > api.MaxDumpSize {
		return nil, d.errorAt(0, model.Errorf(model.TooLarge,
			"it is larger than the limit of %d MiB", api.MaxDumpSize>>20))
	}
	statements, err := pbstext.ReadQmgr([]byte(text))
	if err != nil {
		return nil, d.errorAt(0, err)
	}
	for _, s := range statements {
		if s.Err != nil {
			return nil, d.errorAt(s.Number, s.Err)
		}
	}
	if len(statements) > 0 && !endsWithLineEnd(text) {
		d.cutIn = statements[len(statements)-1].Kind
	}
	r := dumpReader{
		Dump:          d,
		view:          view,
		noticed:       map[string]bool{},
		createdAs:     map[string]string{},
		newNodes:      map[string][]string{},
		resourceTable: dialect.ResourceTable(),
		queueTable:    dialect.QueueTable(),
		serverTable:   dialect.ServerTable(),
		nodeTable:     dialect.NodeTable(),
	}
	// Resources come first, so that a script may define one below the lines that use it.
	if err := r.runAll(statements, true); err != nil {
		return nil, err
	}
	for _, definition := range d.catalog {
		if err := definition.Validate(); err != nil {
			line := d.lines[attributeKey{model.ResourceKind, definition.Name, ""}]
			return nil, d.errorAt(line, model.Errorf(model.BadValue, "resource %s: %v", definition.Name, err))
		}
	}
	if err := r.runAll(statements, false); err != nil {
		return nil, err
	}
	return d, d.checkComplete(view)
}

// checkComplete refuses a script that lacks a whole part of a dump, as one does that is empty or was cut short.
func (d *Dump) checkComplete(view *state.State) error {
	const advice = "so it is not a whole dump; qmgr -c 'print server; print node @default' prints one"
	if d.server == nil {
		return d.errorAt(0, model.Errorf(model.BadValue, "it sets nothing on the server, %s", advice))
	}
	for queue := range view.Queues.Values() {
		if len(d.queues) == 0 && !queue.Reserved {
			return d.errorAt(0, model.Errorf(model.BadValue, "it creates no queue, %s", advice))
		}
	}
	return nil
}

// runAll runs either the statements about resources, or all the others.
func (r *dumpReader) runAll(statements []pbstext.Statement, resources bool) error {
	for i := range statements {
		r.statement = &statements[i]
		if (r.statement.Kind == model.ResourceKind) != resources {
			continue
		}
		if err := r.run(); err != nil {
			return r.errorAt(r.statement.Number, err)
		}
	}
	return nil
}

func (r *dumpReader) run() error {
	s := r.statement
	switch {
	case s.Kind == pbstext.HookKind:
		r.notice("hooks are Lua files in /etc/purser/hooks; skipped")
		return nil
	case s.Verb == model.Delete:
		return model.Errorf(model.BadSyntax, "a dump has no delete; to remove a %s, remove its lines", s.Kind)
	case s.Verb != model.Create && s.Verb != model.Set:
		return model.Errorf(model.BadSyntax, "a dump has only create, set and unset, and no %s", s.Verb)
	case s.Kind == pbstext.SchedKind:
		r.notice("the scheduler is set in [scheduler] of purser.toml, and with set server scheduling; skipped")
		return nil
	}
	names, err := r.names()
	if err != nil {
		return err
	}
	r.edits += len(names) * max(len(s.Edits), 1)
	if r.edits > maxDumpEdits {
		return model.Errorf(model.TooLarge, "the file has more than the limit of %d settings", maxDumpEdits)
	}
	edit := map[model.Kind]func(name string) error{
		model.ResourceKind: r.editResource,
		model.QueueKind:    r.editQueue,
		model.ServerKind:   r.editServer,
		model.NodeKind:     r.editNode,
	}[s.Kind]
	for _, name := range names {
		if err := edit(name); err != nil {
			return err
		}
	}
	if len(r.catalog)+len(r.queues)+len(r.nodes) > maxDumpObjects {
		return model.Errorf(model.TooLarge,
			"the file has more than the limit of %d resources, queues and nodes", maxDumpObjects)
	}
	return nil
}

// notice records that the present line was skipped, unless an earlier one was skipped for the same reason.
func (r *dumpReader) notice(text string) {
	if !r.noticed[text] {
		r.noticed[text] = true
		r.notices = append(r.notices, fmt.Sprintf("%s:%d: %s", r.file, r.statement.Number, text))
	}
}

// names returns the objects that the statement is about. @default and :PROPERTY choose among those that the script
// has created so far.
func (r *dumpReader) names() (names []string, err error) {
	s := r.statement
	if len(s.Names) == 0 && s.Kind == model.ServerKind {
		return []string{r.view.Server.Name}, nil
	}
	if len(s.Names) == 0 {
		return nil, model.Errorf(model.BadSyntax, "name a %s", s.Kind)
	}
	for _, full := range s.Names {
		name, server, _ := strings.Cut(full, "@")
		if server != "" && server != "default" && !model.SameHost(server, r.view.Server.Name) {
			return nil, model.Errorf(model.BadValue, "this server is %s, not %q", r.view.Server.Name, server)
		}
		more, err := r.expand(name)
		if err != nil {
			return nil, err
		}
		names = append(names, more...)
		if len(names) > maxDumpObjects {
			return nil, model.Errorf(model.TooLarge, "the line has more than the limit of %d names", maxDumpObjects)
		}
	}
	return names, nil
}

// expand returns the objects that one name stands for. The empty name is what is left of @default.
func (r *dumpReader) expand(name string) ([]string, error) {
	s := r.statement
	property, isProperty := strings.CutPrefix(name, ":")
	switch {
	case s.Kind == model.ServerKind && (name == "" || name == "default"):
		return []string{r.view.Server.Name}, nil
	case s.Verb == model.Create && (name == "" || isProperty), s.Kind == model.ResourceKind && name == "":
		return nil, model.Errorf(model.BadSyntax, "name a %s", s.Kind)
	case s.Kind == model.QueueKind && name == "":
		return sortedNames(r.queues), nil
	case s.Kind == model.NodeKind && (name == "" || isProperty):
		lacksProperty := func(node string) bool {
			return isProperty && property != "ALL" && !r.nodes[node].Model().Has(property)
		}
		r.edits += len(r.nodes)
		names := slices.DeleteFunc(sortedNames(r.nodes), lacksProperty)
		if len(names) == 0 {
			return nil, model.Errorf(model.UnknownNode, "the lines above create no such node")
		}
		return names, nil
	case s.Kind == model.NodeKind && strings.Contains(name, "["):
		return model.ExpandNames(name)
	}
	return []string{name}, nil
}
