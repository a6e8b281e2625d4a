package admin

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/migrate"
	"purser/core/model"
)

func importCommand() console.Command {
	return console.Command{
		Name:    "import",
		Summary: "Import the settings of TORQUE, Maui or OpenPBS",
		Run:     runImport,
		Usage: "purser import [--qmgr FILE] [--nodes FILE] [--maui FILE]\n" +
			"              [--sched-config FILE] [--resource-group FILE]\n" +
			"              [--holidays FILE] [--dedicated-time FILE]\n" +
			"              [--accounting PATH] [--next-job N]\n" +
			"              [--apply [--force]] [--json]",
		Options: `
Without --apply, purser import only prints a plan. The plan says whether each
setting is imported, is not needed, or is unsupported. For an unsupported
setting, it names the nearest alternative. If no head is running, the plan is
for a new cluster.

A setting with a bad value counts as unsupported. --apply changes nothing, and
exits 1, if an unsupported line restricts access or placement, or cannot be read
at all.

Options:
  --qmgr FILE            the output of qmgr -c 'print server'. Repeat the option
                         for the output of 'print sched'
  --nodes FILE           TORQUE's nodes file, or the output of 'print node
                         @default' or of pbsnodes -av. May be repeated
  --maui FILE            Maui's maui.cfg
  --sched-config FILE    OpenPBS's sched_config
  --resource-group FILE  OpenPBS's fair share tree
  --holidays FILE        OpenPBS's prime time and holidays
  --dedicated-time FILE  OpenPBS's dedicated time
  --accounting PATH      an old accounting file, or a directory of them. Their
                         runs are added to purser report, each one once. They
                         set the next job number, and replace the usage for fair
                         share from an earlier import. May be repeated
  --next-job N           the lowest number that a new job may get
  --apply                make the changes, either all or none. Run this as root
                         on the head
  --force                with --apply, go ahead even if the plan drops
                         restrictions
  --json                 print JSON

Examples:
  purser import --qmgr server.txt --nodes nodes --maui maui.cfg
      Print the plan for a site that runs TORQUE and Maui.
`,
	}
}

// importOptions holds the command line of purser import.
type importOptions struct {
	qmgr, nodes, accounting []string
	// Each of these has at most one path.
	maui, schedConfig, resourceGroup, holidays, dedicatedTime []string

	nextJob              int64
	apply, force, asJSON bool
}

func parseImportOptions(args []string) (*importOptions, error) {
	o := &importOptions{}
	flags := console.Flags()
	flags.Func("qmgr", "", appendTo(&o.qmgr))
	flags.Func("nodes", "", appendTo(&o.nodes))
	flags.Func("accounting", "", appendTo(&o.accounting))
	flags.Func("maui", "", appendOnce(&o.maui))
	flags.Func("sched-config", "", appendOnce(&o.schedConfig))
	flags.Func("resource-group", "", appendOnce(&o.resourceGroup))
	flags.Func("holidays", "", appendOnce(&o.holidays))
	flags.Func("dedicated-time", "", appendOnce(&o.dedicatedTime))
	flags.Int64Var(&o.nextJob, "next-job", 0, "")
	flags.BoolVar(&o.apply, "apply", false, "")
	flags.BoolVar(&o.force, "force", false, "")
	flags.BoolVar(&o.asJSON, "json", false, "")
	if _, err := console.Operands(flags, args); err != nil {
		return nil, err
	}
	paths := slices.Concat(o.qmgr, o.nodes, o.accounting, o.maui, o.schedConfig, o.resourceGroup, o.holidays,
		o.dedicatedTime)
	switch {
	case o.force && !o.apply:
		return nil, pbstext.Usagef("--force goes only with --apply")
	case o.nextJob < 0 || o.nextJob > 1e12:
		return nil, pbstext.Usagef("--next-job must be from 1 to 1000000000000")
	case len(paths) == 0 && o.nextJob == 0:
		return nil, pbstext.Usagef("name a file to import, with an option such as --qmgr or --maui")
	case o.maui != nil && (o.schedConfig != nil || o.resourceGroup != nil):
		return nil, pbstext.Usagef("give the files of one scheduler: --maui, or --sched-config and --resource-group")
	}
	return o, nil
}

func runImport(c *console.Console, args []string) error {
	o, err := parseImportOptions(args)
	if err != nil {
		return err
	}
	files, err := o.readFiles()
	if err != nil {
		return err
	}
	target, err := fetchImportTarget(c.Client, o.apply)
	if err != nil {
		return err
	}
	plan, err := migrate.NewPlan(target.site, files)
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			c.Warnf("%s: %s", c.Name, strings.TrimSuffix(line, "\n"))
		}
		return console.Exit(1)
	}
	if dropped := plan.DroppedRestrictions(); o.apply && !o.force && len(dropped) > 0 {
		return refuseToDrop(c, dropped)
	}
	if o.apply {
		err = target.apply(plan)
	} else {
		err = target.check(plan)
	}
	if err != nil {
		return err
	}
	if o.apply {
		if err := importRuns(c.Client, &plan.Runs); err != nil {
			return err
		}
	}
	result := newImportResult(plan, &target.site, o.apply)
	return printResult(c, result, o.asJSON, func() { result.print(c) })
}

// importRuns sends the old system's runs to the head, a batch at a time.
func importRuns(client *api.Client, runs *migrate.RunBatches) error {
	sent := 0
	for request, err := range runs.Requests() {
		if err == nil {
			err = client.ImportRuns(request)
		}
		if err != nil {
			return fmt.Errorf("the settings and fair share are imported, but reports have only %d of %s; "+
				"run the import again, which counts no run twice. The cause: %v",
				sent, model.Plural(runs.Count, "old run"), err)
		}
		sent += len(request.Runs)
	}
	return nil
}

// refuseToDrop lists the restrictions that a plan would drop, and returns the error that ends the import.
func refuseToDrop(c *console.Console, dropped []migrate.Item) error {
	for _, item := range dropped {
		c.Warnf("%s: %s", c.Name, describeItem(item))
	}
	return fmt.Errorf("nothing has changed: the plan drops %s that may restrict access or placement. "+
		"Correct or replace each one listed above, or add --force to go without them",
		model.Plural(len(dropped), "setting"))
}

// readFiles reads the files that the options name. The accounting files may be large, so they are read only when the
// plan iterates over them.
func (o *importOptions) readFiles() (migrate.Files, error) {
	files := migrate.Files{NextJob: o.nextJob}
	var err error
	files.Qmgr, err = readSettingsFiles(o.qmgr)
	if err != nil {
		return files, err
	}
	files.Nodes, err = readSettingsFiles(o.nodes)
	if err != nil {
		return files, err
	}
	files.Maui, err = readOptionalFile(o.maui)
	if err != nil {
		return files, err
	}
	files.SchedConfig, err = readOptionalFile(o.schedConfig)
	if err != nil {
		return files, err
	}
	files.ResourceGroup, err = readOptionalFile(o.resourceGroup)
	if err != nil {
		return files, err
	}
	files.Holidays, err = readOptionalFile(o.holidays)
	if err != nil {
		return files, err
	}
	files.DedicatedTime, err = readOptionalFile(o.dedicatedTime)
	if err != nil {
		return files, err
	}
	if o.accounting != nil {
		paths := expandDirs(o.accounting)
		files.Accounting = func(yield func(migrate.File, error) bool) {
			for _, path := range paths {
				if !yield(readInputFile(path)) {
					return
				}
			}
		}
	}
	return files, nil
}

// readSettingsFiles reads files of settings. It refuses an empty one, because a failed export would otherwise pass
// for a site that sets nothing.
func readSettingsFiles(paths []string) ([]migrate.File, error) {
	var files []migrate.File
	for _, path := range paths {
		file, err := readInputFile(path)
		if err != nil {
			return nil, err
		}
		if len(bytes.TrimSpace(file.Text)) == 0 {
			return nil, fmt.Errorf("%s is empty; check that the export from the old system worked", path)
		}
		files = append(files, file)
	}
	return files, nil
}

// readOptionalFile is like readSettingsFiles for at most one path. It returns nil if there is none.
func readOptionalFile(paths []string) (*migrate.File, error) {
	files, err := readSettingsFiles(paths)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	return &files[0], nil
}
