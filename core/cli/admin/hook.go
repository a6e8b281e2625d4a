package admin

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/system"
	"purser/lua"
)

func hookCommand() console.Command {
	return console.Command{Name: "hook", Summary: "Check, test and list the site's Lua hooks", Run: hook, Usage: `purser hook check [--json] [DIR]
purser hook test [--json] [--etc DIR] -- QSUB-ARGUMENTS
purser hook test [--json] [--etc DIR] --history TIME
purser hook list [--json]
purser hook store [--json] [KEY [VALUE | --add NUMBER | --delete]]`, Options: `
check  loads the hooks of DIR, or of this host, and needs no cluster. It exits 1
       with the file and line of a mistake.
test   shows what the hooks in force, or those of --etc, would make of a job,
       and submits nothing. It exits 1 if the job would not get in. With
       --history 30d it replays past submissions, and lists those that would
       fare differently.
list   shows each handler's calls, times and errors. It exits 1 if the files on
       disk are not in force, or a node has other hooks.
store  reads or writes the hooks' store. Put -- before a key or a text that
       begins with a dash.
`}
}

func hook(c *console.Console, args []string) error {
	actions := map[string]func(*console.Console, []string) error{"check": checkHooks, "test": testHooks, "list": listHooks, "store": hookStore}
	if len(args) == 0 || actions[args[0]] == nil {
		return pbstext.Usagef("choose one of check, test, list and store")
	}
	return actions[args[0]](c, args[1:])
}

// readHooks takes a configuration directory, or a hooks directory itself.
func readHooks(dir string) (model.HookSet, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return model.HookSet{}, err
	}
	if _, err := os.Stat(config.File(dir)); err == nil || system.IsDir(config.HooksDir(dir)) {
		dir = config.HooksDir(dir)
	}
	return config.ReadHooks(dir, false)
}

func checkHooks(c *console.Console, args []string) error {
	flags, dir := console.Flags(), filepath.Dir(config.HostFiles("")[0])
	asJSON := flags.Bool("json", false, "")
	operands, err := console.AllOperands(flags, args)
	if err != nil || len(operands) > 1 {
		return cmp.Or(err, pbstext.Usagef("name one directory"))
	}
	dir = append(operands, dir)[0]
	report := struct {
		Error    string          `json:"error,omitempty"`
		Handlers []model.Handler `json:"handlers"`
	}{Handlers: []model.Handler{}}
	var hooks *lua.Hooks
	settings, badSettings := config.Load(config.File(dir))
	set, err := readHooks(dir)
	if err = cmp.Or(err, badSettings); err == nil {
		hooks, err = lua.Open(lua.Load{Set: set, Limits: settings.Limits.HookLimits(false)}, nil, slog.Default())
	}
	if hooks.Close(); err != nil {
		report.Error = err.Error()
	} else {
		report.Handlers = append(report.Handlers, hooks.Handlers...)
	}
	if *asJSON {
		return cmp.Or(console.JSON(c, report), failIf(err != nil))
	} else if err != nil {
		return err
	}
	for _, handler := range report.Handlers {
		c.Printf("%-12s %s\n", handler.Event, console.Printable(handler.Place))
	}
	c.Printf("The hooks load: %s.\n", model.Plural(len(report.Handlers), "handler"))
	return nil
}

func failIf(failed bool) error {
	if failed {
		return console.Exit(1)
	}
	return nil
}

func millis(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1000) }

func listHooks(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	if _, err := console.Operands(flags, args); err != nil {
		return err
	}
	list, err := c.Client.Hooks()
	if err != nil {
		return err
	} else if *asJSON {
		return cmp.Or(console.JSON(c, list), failIf(list.Error != "" || len(list.Outdated) > 0))
	}
	if c.Printf("Version %s, in force since %s.\n", list.Version, list.Loaded); list.Error != "" {
		c.Printf("The files on disk are not in force: %s\n", console.Printable(list.Error))
	}
	width := 0
	for _, h := range list.Handlers {
		width = max(width, len(h.Place))
	}
	const row = "%-12s %-*s %-8s %8v %8s %8s %6v\n"
	if len(list.Handlers) > 0 {
		c.Printf("\n"+row, "EVENT", width, "HOOK", "ON ERROR", "CALLS", "MEAN MS", "MAX MS", "ERRORS")
	}
	for _, h := range list.Handlers {
		onError := map[bool]string{true: "refuse", false: "skip"}[h.Strict]
		if c.Printf(row, h.Event, width, console.Printable(h.Place), onError, h.Calls, millis(h.Time/time.Duration(max(h.Calls, 1))), millis(h.Longest), h.Errors); h.Errors > 0 {
			c.Printf("    last error, %s: %s\n", h.ErrorAt, console.Printable(h.LastError))
		}
	}
	nodes := map[string][]string{}
	for _, node := range list.Outdated {
		state := cmp.Or(node.Error, "version "+cmp.Or(node.Version, "unknown"))
		nodes[state] = append(nodes[state], node.Node)
	}
	for _, state := range slices.Sorted(maps.Keys(nodes)) {
		c.Printf("\nNot up to date: %s (%s)\n", model.NameRanges(nodes[state]), console.Printable(state))
	}
	return failIf(list.Error != "" || len(list.Outdated) > 0)
}

func hookStore(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON, add, remove := flags.Bool("json", false, ""), flags.String("add", "", ""), flags.Bool("delete", false, "")
	operands, err := console.AllOperands(flags, args)
	switch writes := len(operands) == 2 || *add != "" || *remove; {
	case err != nil:
		return err
	case len(operands) > 2 || writes && len(operands) == 0 || len(operands) == 2 && (*add != "" || *remove) || *add != "" && *remove:
		return pbstext.Usagef("give a key, and one of a value, --add and --delete")
	case *remove:
		return c.Client.Store(model.StoreWrite{Key: operands[0]})
	case *add != "":
		return c.Client.Store(model.StoreWrite{Key: operands[0], Value: parseDatum(*add), Add: true})
	case writes:
		return c.Client.Store(model.StoreWrite{Key: operands[0], Value: parseDatum(operands[1])})
	}
	entries, err := c.Client.Stored()
	entries = slices.DeleteFunc(entries, func(entry model.StoreWrite) bool { return len(operands) > 0 && entry.Key != operands[0] })
	switch {
	case err != nil:
		return err
	case len(entries) < len(operands):
		return fmt.Errorf("the store has no key %q", operands[0])
	case *asJSON:
		return console.JSON(c, entries)
	case len(operands) > 0:
		c.Printf("%s\n", console.Printable(entries[0].Value.String()))
		return nil
	}
	for _, entry := range entries {
		c.Printf("%s = %s\n", console.Printable(entry.Key), console.Printable(entry.Value.String()))
	}
	return nil
}

func parseDatum(text string) model.Datum {
	if n, err := strconv.ParseFloat(text, 64); err == nil && !strings.ContainsAny(text, "nNxX") {
		return model.Datum{Kind: model.NumberDatum, Number: n}
	} else if text == "true" || text == "false" {
		return model.Datum{Kind: model.BoolDatum, Number: map[string]float64{"true": 1}[text]}
	}
	return model.Datum{Kind: model.TextDatum, Text: text}
}
