package admin

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
	"purser/core/sandbox"
)

func sandboxCommand() console.Command {
	return console.Command{Name: "sandbox", Summary: "Run a command or a shell in a private cluster on this machine", Run: runSandbox,
		Usage: "purser sandbox [OPTION...] [-- COMMAND ...]\npurser sandbox start NAME", Options: `
  --nodes N       nodes, named node01 and up (2)
  --cores N       cores of each node (8); sizes may exceed the machine's
  --mem SIZE      memory of each node (16gb)
  --gpus N        GPUs of each node (0)
  --heads N       heads, named head, head2 and up (1); with several, commands go
                  through the agent of a login node, named login
  --dialect NAME  torque, the default, openpbs or cplant
  --etc DIR       start from a copy of this configuration
  --dir DIR       keep the cluster here; a later sandbox reopens it with its jobs
  --restore FILE  rehearse the restore of a backup: a head with its jobs, history
                  and configuration, which has no nodes and can reach no cluster

It needs no root, exits with COMMAND's status, and leaves nothing behind but a
--dir. Inside, $PURSER_SANDBOX holds etc/, and NAME.pid and NAME.log for each
daemon. "purser sandbox start NAME" restarts a daemon that was killed.
`}
}

func runSandbox(c *console.Console, args []string) error {
	if len(args) > 0 && args[0] == "start" {
		operands, err := console.Operands(console.Flags(), args[1:], "NAME")
		if err != nil {
			return err
		} else if os.Getenv("PURSER_SANDBOX") == "" {
			return errors.New("start works only inside a sandbox")
		}
		return sandbox.Restart(os.Getenv("PURSER_SANDBOX"), operands[0])
	}
	options, flags := sandbox.Options{Shipped: c.Etc, Links: c.Links}, console.Flags()
	count := func(name string, least, most int64, into **int64) {
		flags.Func(name, "", func(text string) error {
			n, err := strconv.ParseInt(text, 10, 64)
			if *into = &n; err != nil || n < least || n > most {
				return fmt.Errorf("not a number from %d to %d", least, most)
			}
			return nil
		})
	}
	count("nodes", 0, 1000, &options.Nodes)
	count("cores", 1, 1<<20, &options.Cores)
	count("gpus", 0, 1<<20, &options.GPUs)
	count("heads", 1, 5, &options.Heads)
	flags.Func("mem", "", func(text string) error {
		bytes, err := resource.ParseSize(text)
		if options.Mem = &bytes; err == nil && bytes == 0 {
			return errors.New("a node needs some memory")
		}
		return err
	})
	flags.Func("dialect", "", func(text string) error {
		options.Dialect = model.Dialect(text)
		return options.Dialect.Check()
	})
	flags.StringVar(&options.Etc, "etc", "", "")
	flags.StringVar(&options.Dir, "dir", "", "")
	flags.Func("restore", "", func(path string) error {
		options.Backup = path
		_, err := os.Stat(path)
		return console.Cause(err)
	})
	if err := console.ParseFlags(flags, args); err != nil {
		return err
	}
	if before := len(args) - flags.NArg() - 1; flags.NArg() > 0 && (before < 0 || args[before] != "--") {
		return pbstext.Usagef("%q is not an option; put -- before a command", flags.Arg(0))
	}
	status, err := sandbox.Run(options, flags.Args())
	if err != nil {
		return err
	}
	return console.Exit(status)
}
