package admin

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/migrate"
	"purser/core/model"
	"purser/core/pbstext"
)

// maxImported bounds one file, also once it is unpacked.
const maxImported = 1 << 30

func importCommand() console.Command {
	return console.Command{Name: "import", Summary: "Take over the settings of TORQUE, Maui or OpenPBS", Run: importSite,
		Usage: "purser import [--qmgr FILE] [--nodes FILE] [--maui FILE] [--sched-config FILE]\n              [--resource-group FILE] [--accounting PATH] [--next-job N]\n              [--apply [--force]] [--json]", Options: `
Prints a plan that has each setting as carried over, not needed, or unsupported
with the nearest alternative. With no head running, it plans for a new cluster.

  --qmgr FILE            what qmgr -c 'print server' printed; again for 'print sched'
  --nodes FILE           TORQUE's nodes file, 'print node @default', or pbsnodes -av
  --maui FILE            maui.cfg
  --sched-config FILE    OpenPBS's sched_config
  --resource-group FILE  OpenPBS's tree of shares
  --accounting PATH      old accounting files, or their directory, to seed fair share
                         and the job numbers; they replace those of an earlier import
  --next-job N           the least number that a new job may have
  --apply                carry it out, whole or not at all; for root on the head
  --force                apply it although it drops restrictions

--qmgr, --nodes and --accounting may be repeated. A bad value is one unsupported
setting. --apply exits 1, and changes nothing, if an unsupported line restricts
access or placement, or cannot be read at all.
`}
}

func importSite(c *console.Console, args []string) error {
	flags, paths := console.Flags(), map[string][]string{}
	for _, name := range []string{"qmgr", "nodes", "maui", "sched-config", "resource-group", "accounting"} {
		flags.Func(name, "", func(path string) error {
			if paths[name] = append(paths[name], path); len(paths[name]) > 1 && !slices.Contains([]string{"qmgr", "nodes", "accounting"}, name) {
				return errors.New("it may be given only once")
			}
			return nil
		})
	}
	nextJob, apply, asJSON := flags.Int64("next-job", 0, ""), flags.Bool("apply", false, ""), flags.Bool("json", false, "")
	force := flags.Bool("force", false, "")
	switch _, err := console.Operands(flags, args); {
	case err != nil:
		return err
	case *force && !*apply:
		return pbstext.Usagef("--force goes only with --apply")
	case *nextJob < 0 || *nextJob > 1e12:
		return pbstext.Usagef("--next-job is from 1 to 1000000000000")
	case len(paths) == 0 && *nextJob == 0:
		return pbstext.Usagef("name a file to import")
	case paths["maui"] != nil && len(paths["sched-config"])+len(paths["resource-group"]) > 0:
		return pbstext.Usagef("give the files of one scheduler: --maui, or --sched-config and --resource-group")
	}
	files, err := readFiles(paths)
	if files.NextJob = *nextJob; err != nil {
		return err
	}
	head, err := surveyHead(c, *apply)
	if err != nil {
		return err
	}
	plan, err := migrate.Make(head.site, files)
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			c.Warnf("%s: %s", c.Name, strings.TrimSuffix(line, "\n"))
		}
		return console.Exit(1)
	}
	if dropped := plan.DroppedRestrictions(); *apply && !*force && len(dropped) > 0 {
		return refuseToDrop(c, dropped)
	}
	if err := head.carryOut(plan, *apply); err != nil {
		return err
	}
	answer := imported{Applied: *apply, Items: append([]migrate.Item{}, plan.Items...), Notes: plan.Notes, Scheduler: []string{}}
	for _, setting := range plan.Scheduler.Beyond(&head.site.Scheduler) {
		answer.Scheduler = append(answer.Scheduler, setting.Key[1:].String()+" = "+setting.Value)
	}
	return report(c, answer, nil, *asJSON, func() { answer.print(c) })
}

func refuseToDrop(c *console.Console, dropped []migrate.Item) error {
	for _, item := range dropped {
		c.Warnf("%s: %s", c.Name, describeItem(item))
	}
	return fmt.Errorf("nothing has changed, because the plan drops %s that may restrict access or placement; "+
		"correct or replace each, or add --force", model.Plural(len(dropped), "setting"))
}

func readFiles(paths map[string][]string) (files migrate.Files, err error) {
	read := func(option string) (all []migrate.File) {
		for _, path := range paths[option] {
			file, readErr := readFile(path)
			// A failed export would otherwise pass for a site that sets nothing.
			if readErr == nil && len(bytes.TrimSpace(file.Text)) == 0 {
				readErr = fmt.Errorf("%s is empty", path)
			}
			all, err = append(all, file), cmp.Or(err, readErr)
		}
		return all
	}
	one := func(option string) *migrate.File {
		if all := read(option); all != nil {
			return &all[0]
		}
		return nil
	}
	files = migrate.Files{Qmgr: read("qmgr"), Nodes: read("nodes"), Maui: one("maui"), SchedConfig: one("sched-config"), ResourceGroup: one("resource-group")}
	var days []string
	for _, path := range paths["accounting"] {
		entries, notDir := os.ReadDir(path)
		if notDir != nil {
			days = append(days, path)
		}
		for _, entry := range entries {
			if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				days = append(days, filepath.Join(path, entry.Name()))
			}
		}
	}
	if paths["accounting"] != nil {
		files.Accounting = func(yield func(migrate.File, error) bool) {
			for i := 0; i < len(days) && yield(readFile(days[i])); {
				i++
			}
		}
	}
	return files, err
}

// readFile unpacks one that logrotate has compressed.
func readFile(path string) (migrate.File, error) {
	readAll := func(r io.Reader) ([]byte, error) {
		text, err := io.ReadAll(io.LimitReader(r, maxImported+1))
		if len(text) > maxImported {
			return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxImported>>20)
		}
		return text, err
	}
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = readAll(file)
	}
	if packed, notPacked := gzip.NewReader(bytes.NewReader(text)); notPacked == nil {
		text, err = readAll(packed)
	}
	if err != nil {
		return migrate.File{}, fmt.Errorf("%s: %w", path, console.Cause(err))
	}
	return migrate.File{Name: path, Text: text}, nil
}

// head is the cluster that a plan is for.
type head struct {
	*console.Console
	site migrate.Site
	// running is false if there is none yet. file is then empty, as it is on any other host.
	running    bool
	file, text string
}

func surveyHead(c *console.Console, needed bool) (h head, err error) {
	h = head{Console: c, running: true}
	if _, err := os.Stat(c.Client.Socket); errors.Is(err, fs.ErrNotExist) && !needed {
		name, err := os.Hostname()
		name, _, _ = strings.Cut(strings.ToLower(name), ".")
		return head{Console: c, site: migrate.NewSite(name, time.Now())}, err
	}
	settings, err := c.Client.Scheduler()
	if err != nil {
		return h, err
	}
	if h.text = settings.TOML; needed && c.Client.Head == "" {
		// The file, and not what is in force, lest an edit that the head has yet to read be undone.
		text, err := os.ReadFile(settings.File)
		if h.file, h.text = settings.File, string(text); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return h, err
		}
	}
	if h.site.Scheduler, err = config.ReadScheduler(h.text); err != nil {
		return h, fmt.Errorf("%s: %w", settings.File, err)
	}
	var errs [4]error
	h.site.Server, errs[0] = c.Client.Status()
	h.site.Queues, errs[1] = c.Client.Queues()
	h.site.Nodes, errs[2] = c.Client.Nodes()
	h.site.Catalog, errs[3] = c.Client.Resources()
	h.site.Now, h.site.Dialect = time.Now(), c.Client.Dialect()
	return h, cmp.Or(errs[:]...)
}

// imported is what --json prints.
type imported struct {
	Applied bool           `json:"applied"`
	Items   []migrate.Item `json:"settings"`
	// Scheduler is the lines of [scheduler] that change.
	Scheduler []string `json:"scheduler"`
	Notes     []string `json:"notes,omitempty"`
}

// nameItem gives the place of a setting, and the setting.
func nameItem(item migrate.Item) string {
	if item.Nodes == nil {
		return item.Place() + ": " + item.Setting
	}
	nodes := slices.Compact(slices.Sorted(slices.Values(item.Nodes)))
	return item.Place() + ": node " + model.NameRanges(nodes) + " " + item.Setting
}

func describeItem(item migrate.Item) string {
	if item.Detail == "" {
		return nameItem(item)
	}
	return nameItem(item) + "  =>  " + item.Detail
}

func (r imported) print(c *console.Console) {
	var counts []string
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			c.Printf("%s\n", title)
			for _, line := range lines {
				c.Printf("  %s\n", console.Printable(line))
			}
			c.Printf("\n")
		}
	}
	for _, verdict := range []migrate.Verdict{migrate.Carried, migrate.NotNeeded, migrate.Unsupported} {
		var lines []string
		for _, item := range r.Items {
			if item.Verdict == verdict {
				lines = append(lines, describeItem(item))
			}
		}
		section(strings.ToUpper(string(verdict[:1]))+string(verdict[1:]), lines)
		counts = append(counts, fmt.Sprintf("%d %s", len(lines), verdict))
	}
	var dropped []string
	for _, item := range r.Items {
		if item.Restricts {
			dropped = append(dropped, nameItem(item))
		}
	}
	section("Of those, these may restrict access or placement", dropped)
	section("Changes to [scheduler] in purser.toml", r.Scheduler)
	section("Notes", r.Notes)
	c.Printf("%s. ", strings.Join(counts, ", "))
	switch {
	case r.Applied:
		c.Printf("This is now in force.\n")
	case len(dropped) > 0:
		c.Printf("Nothing has changed; --apply refuses to drop restrictions unless you add --force.\n")
	default:
		c.Printf("Nothing has changed; --apply carries it out.\n")
	}
}
