package admin

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/lua"
)

func hookCommand() console.Command {
	return console.Command{
		Name:    "hook",
		Summary: "Check, test and list the site's Lua hooks",
		Run:     runHook,
		Usage: `purser hook check [--json] [[--etc] DIR]
purser hook test [--json] [--etc DIR] [--user USER] [--event EVENT]
    [--node NODE] [-- QSUB-ARGUMENTS]
purser hook test [--json] [--etc DIR] --history TIME
purser hook list [--json]
purser hook store [--json] [KEY [VALUE | --add NUMBER | --delete]]`,
		Options: `
Actions:
  check           load the hooks in DIR (default: this host's), and list their
                  handlers. This needs no cluster. For a mistake, it prints the
                  file and line, and exits 1
  test            show what the hooks would do to a job, without submitting it.
                  For a manager it tries every event. It changes nothing, and
                  runs no program. It exits 1 if the job would be refused
  list            show each handler's calls, times in milliseconds, and errors.
                  It exits 1 if the files on disk are not in force, or if a node
                  has other hooks than the head
  store           list the hooks' key-value store, show KEY, or set KEY to
                  VALUE. Put -- before a key or a value that begins with a dash

Options:
  --etc DIR       test the hooks in DIR (default: the hooks in force). For
                  check, it is the same as DIR
  --user USER     test the job as if USER had submitted it
  --event EVENT   try only admit and EVENT, and also exit 1 if a handler fails.
                  The events periodic and node_health need no job
  --node NODE     take the job to run on NODE (default: the first that it could
                  use)
  --history TIME  test the submissions of the last TIME, such as 30d, and list
                  those whose result would change
  --add NUMBER    add NUMBER to the value of KEY
  --delete        remove KEY from the store
  --json          print JSON

Examples:
  purser hook test --etc ./etc -- -l walltime=1:00:00 job.pbs
      Try the hooks in ./etc on one job, before you install them.
  purser hook test --user bob --event before_run -- job.pbs
      See whether a hook would postpone that job, if bob had submitted it.
  purser hook store tokens.alice --add 500
      Add 500 to a number in the store.
`,
	}
}

func runHook(c *console.Console, args []string) error {
	actions := map[string]func(*console.Console, []string) error{
		"check": runHookCheck,
		"test":  runHookTest,
		"list":  runHookList,
		"store": runHookStore,
	}
	if len(args) == 0 || actions[args[0]] == nil {
		return pbstext.Usagef("choose an action: check, test, list or store")
	}
	return actions[args[0]](c, args[1:])
}

// readHooks reads the hooks of a configuration directory. dir may also be the directory of hooks itself.
func readHooks(dir string) (model.HookSet, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return model.HookSet{}, err
	}
	if _, err := os.Stat(config.File(dir)); err == nil || system.IsDir(config.HooksDir(dir)) {
		dir = config.HooksDir(dir)
	}
	return config.ReadHooks(dir, false)
}

// hookCheckResult is what purser hook check --json prints.
type hookCheckResult struct {
	Error    string          `json:"error,omitempty"`
	Handlers []model.Handler `json:"handlers"`
}

func runHookCheck(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	var dirs []string
	flags.Func("etc", "", appendTo(&dirs))
	operands, err := console.AllOperands(flags, args)
	if err != nil {
		return err
	}
	operands = append(operands, dirs...)
	if len(operands) > 1 {
		return pbstext.Usagef("name one directory")
	}
	dir := filepath.Dir(config.HostFiles("")[0])
	if len(operands) == 1 {
		dir = operands[0]
	}
	handlers, loadErr := loadHandlers(dir)
	if *asJSON {
		result := hookCheckResult{Handlers: append([]model.Handler{}, handlers...)}
		if loadErr != nil {
			result.Error = loadErr.Error()
		}
		if err := console.JSON(c, result); err != nil {
			return err
		}
		return failIf(loadErr != nil)
	}
	if loadErr != nil {
		return loadErr
	}
	for _, handler := range handlers {
		c.Printf("%-12s %s\n", handler.Event, console.Printable(handler.Source))
	}
	c.Printf("The hooks load without errors: %s.\n", model.Plural(len(handlers), "handler"))
	return nil
}

// loadHandlers loads a directory's hooks as the head would, and returns the handlers that they register.
func loadHandlers(dir string) ([]model.Handler, error) {
	set, err := readHooks(dir)
	if err != nil {
		return nil, err
	}
	cfg, err := config.Load(config.File(dir))
	if err != nil {
		return nil, err
	}
	hooks, err := lua.Open(lua.Load{Set: set, Limits: cfg.Limits.HookLimits(false)}, nil, slog.Default())
	if err != nil {
		return nil, err
	}
	defer hooks.Close()
	return hooks.Handlers, nil
}

// notInForce begins the notice about hook files that the head could not load.
const notInForce = "The files on disk are not in force: "

func runHookList(c *console.Console, args []string) error {
	asJSON, err := parseJSONFlag(args)
	if err != nil {
		return err
	}
	list, err := c.Client.Hooks()
	if err != nil {
		return err
	}
	err = printResult(c, list, asJSON, func() {
		c.Printf("Version %s, in force since %s.\n", list.Version, list.Loaded)
		if list.Error != "" {
			c.Printf("%s\n", console.Printable(notInForce+list.Error))
		}
		printHandlers(c, &list)
		printOutdatedNodes(c, &list)
	})
	if err != nil {
		return err
	}
	return failIf(list.Error != "" || len(list.Outdated) > 0)
}

// printHandlers prints a table of the handlers' calls, times and errors.
func printHandlers(c *console.Console, list *api.HookList) {
	if len(list.Handlers) == 0 {
		if list.Error == "" {
			c.Printf("No hooks are installed.\n")
		} else {
			c.Printf("No hooks are in force.\n")
		}
		return
	}
	width := 0
	for _, h := range list.Handlers {
		width = max(width, len(h.Source))
	}
	const row = "%-12s %-*s %-8s %8v %8s %8s %6v\n"
	c.Printf("\n"+row, "EVENT", width, "HOOK", "ON ERROR", "CALLS", "MEAN MS", "MAX MS", "ERRORS")
	for _, h := range list.Handlers {
		onError := "skip"
		if h.Strict {
			onError = "refuse"
		}
		mean := formatMillis(h.Time / time.Duration(max(h.Calls, 1)))
		longest := formatMillis(h.Longest)
		c.Printf(row, h.Event, width, console.Printable(h.Source), onError, h.Calls, mean, longest, h.Errors)
		if h.Errors > 0 {
			c.Printf("    last error, %s: %s\n", h.ErrorAt, console.Printable(h.LastError))
		}
	}
}

func formatMillis(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1000) }

// printOutdatedNodes lists the nodes that lack the current hooks, grouped by their error or their version.
func printOutdatedNodes(c *console.Console, list *api.HookList) {
	byState := map[string][]string{}
	for _, node := range list.Outdated {
		state := cmp.Or(node.Error, "version "+cmp.Or(node.Version, "unknown"))
		byState[state] = append(byState[state], node.Node)
	}
	for _, state := range slices.Sorted(maps.Keys(byState)) {
		c.Printf("\nNot up to date: %s (%s)\n", model.NameRanges(byState[state]), console.Printable(state))
	}
}
