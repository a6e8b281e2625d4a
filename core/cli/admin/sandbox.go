package admin

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"

	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sandbox"
)

func sandboxCommand() console.Command {
	return console.Command{
		Name:    "sandbox",
		Summary: "Run a command or a shell in a private cluster on this machine",
		Run:     runSandbox,
		Usage:   "purser sandbox [OPTION...] [-- COMMAND ...]\npurser sandbox start NAME",
		Options: `
The sandbox runs a real head and real agents, and needs no root. Without
COMMAND, it starts your shell. When the command ends, the cluster stops, and the
sandbox exits with the command's status. Nothing is left behind, unless you give
--dir.

Inside, the directory $PURSER_SANDBOX holds the configuration in etc/, and the
files NAME.log and NAME.pid for each daemon. If you kill a daemon, "purser
sandbox start NAME" starts it again.

Options:
  --nodes N       the number of nodes, named node01, node02 and so on (default:
                  2)
  --cores N       the cores of each node (default: 8). Nodes may be larger than
                  this machine
  --mem SIZE      the memory of each node (default: 16gb)
  --gpus N        the GPUs of each node (default: 0)
  --heads N       the number of heads, from 1 to 5, named head, head2 and so on
                  (default: 1). With several heads, commands go through a login
                  node named login
  --dialect NAME  torque, openpbs or cplant (default: torque)
  --etc DIR       start from a copy of the configuration and hooks in DIR
  --dir DIR       keep the cluster in DIR. A later sandbox with the same --dir
                  reopens it, with its jobs
  --restore FILE  rehearse the restore of a backup. You get a head with the
                  backup's jobs, history and configuration. It has no nodes, and
                  cannot reach the real cluster

Examples:
  purser sandbox --nodes 4 --gpus 2
      Start a shell in a cluster of four nodes, each with two GPUs.
  purser sandbox --etc ./etc -- ./test.sh
      Try a configuration with a script.
`,
	}
}

func runSandbox(c *console.Console, args []string) error {
	if len(args) > 0 && args[0] == "start" {
		return restartSandboxDaemon(args[1:])
	}
	options := sandbox.Options{Shipped: c.Etc, Links: c.Links}
	flags := sandboxFlags(&options)
	if err := console.ParseFlags(flags, args); err != nil {
		return err
	}
	command := flags.Args()
	start := len(args) - len(command)
	followsDashes := start > 0 && args[start-1] == "--"
	if len(command) > 0 && !followsDashes {
		return pbstext.Usagef("%q is not an option; put -- before a command", command[0])
	}
	status, err := sandbox.Run(options, command)
	if err != nil {
		return err
	}
	return console.Exit(status)
}

// restartSandboxDaemon implements purser sandbox start NAME.
func restartSandboxDaemon(args []string) error {
	operands, err := console.Operands(console.Flags(), args, "NAME")
	if err != nil {
		return err
	}
	dir := os.Getenv("PURSER_SANDBOX")
	if dir == "" {
		return errors.New("start restarts a daemon of a running sandbox, and works only inside a sandbox")
	}
	return sandbox.Restart(dir, operands[0])
}

// sandboxFlags returns the flags of purser sandbox, which store their values in options.
func sandboxFlags(options *sandbox.Options) *flag.FlagSet {
	flags := console.Flags()
	countFlag := func(name string, least, most int64, target **int64) {
		flags.Func(name, "", func(text string) error {
			n, err := strconv.ParseInt(text, 10, 64)
			if err != nil || n < least || n > most {
				return fmt.Errorf("write a number from %d to %d", least, most)
			}
			*target = &n
			return nil
		})
	}
	countFlag("nodes", 0, 1000, &options.Nodes)
	countFlag("cores", 1, 1<<20, &options.Cores)
	countFlag("gpus", 0, 1<<20, &options.GPUs)
	countFlag("heads", 1, 5, &options.Heads)
	flags.Func("mem", "", func(text string) error {
		size, err := resource.ParseSize(text)
		if err != nil {
			return err
		}
		if size == 0 {
			return errors.New("a node needs some memory")
		}
		options.Mem = &size
		return nil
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
	return flags
}
