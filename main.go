// Purser is a batch system for compute clusters. This one binary is the head,
// the agent on each node, and every command.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"purser/agent"
	"purser/agent/supervisor"
	"purser/core/cli"
	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/head"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol/transfer"
	"purser/lua"
	"purser/lua/vm"
)

//go:embed etc
var shipped embed.FS

func main() {
	args := os.Args[1:]
	if name := filepath.Base(os.Args[0]); cli.IsLink(name) {
		args = append([]string{name}, args...)
	}
	var err error
	switch {
	case len(args) == 2 && args[0] == supervisor.Flag:
		err = supervisor.Main(args[1], system.NewLog(journalField))
	case len(args) == 1 && args[0] == lua.Flag:
		err = vm.Main()
	case len(args) == 1 && args[0] == supervisor.EnterFlag:
		err = supervisor.Enter()
	case len(args) > 1 && args[0] == supervisor.RankFlag:
		err = supervisor.StartRank(args[1:])
	case len(args) == 1 && args[0] == transfer.Flag:
		err = transfer.Main()
	case isDaemon(args):
		err = runDaemons(args, system.NewLog(journalField))
	default:
		if slices.Contains(args, "--help") && strings.HasPrefix(args[0], "--") {
			args = []string{"--help"}
		}
		etc, _ := fs.Sub(shipped, "etc") // The name is valid.
		os.Exit(cli.Main(args, etc, joinCommand(), pamCommand()))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "purser:", strings.ReplaceAll(err.Error(), "\n", "; "))
		if errors.Is(err, head.ErrHalted) {
			os.Exit(haltedStatus)
		}
		os.Exit(1)
	}
}

// isDaemon tells whether the arguments are those of a daemon. They begin with a flag, where a command's have a name.
func isDaemon(args []string) bool {
	if len(args) == 0 || args[0] == "--version" || slices.Contains(args, "--help") {
		return false
	}
	return strings.HasPrefix(args[0], "--")
}

// journalField gives the fields by which journalctl finds the entries about a job, a node or a user.
func journalField(attr slog.Attr) (name, value string) {
	switch attr.Key {
	case "job", "run":
		job, _, _ := strings.Cut(attr.Value.String(), ".")
		return "PURSER_JOB", job
	case "node", "host":
		return "PURSER_NODE", attr.Value.String()
	case "user":
		return "PURSER_USER", attr.Value.String()
	case "by":
		user, _, _ := model.CutHost(attr.Value.String())
		return "PURSER_USER", user
	}
	return "", ""
}

// haltedStatus is the exit status that tells systemd not to start the head again.
const haltedStatus = 3

// runDaemons runs the head, the agent or both, until a signal comes or one of them ends.
func runDaemons(args []string, log *slog.Logger) error {
	flags := console.Flags()
	isServer := flags.Bool("server", false, "")
	isAgent := flags.Bool("agent", false, "")
	etc := flags.String("etc", config.DefaultDir, "")
	// A sandbox's daemons share one configuration, and each has an overlay of its own. Only a sandbox gives this
	// option, and nothing else makes a daemon behave as a sandbox's.
	overlay := flags.String("overlay", "", "")
	if _, err := console.Operands(flags, args); err != nil {
		return err
	}
	if !*isServer && !*isAgent {
		return errors.New("give --server, --agent or both")
	}
	if _, err := os.ReadDir(*etc); err != nil && *etc != config.DefaultDir {
		return fmt.Errorf("%s: %w", *etc, console.Cause(err))
	}
	dir, err := filepath.Abs(*etc)
	if err != nil {
		return err
	}
	settings, err := openConfig(dir, *overlay)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	go settings.Watch(ctx, reload, log)

	var daemons []func(system.Service) error
	if *isServer {
		daemons = append(daemons, func(service system.Service) error {
			return head.Run(ctx, settings, service, log)
		})
	}
	if *isAgent {
		daemons = append(daemons, func(service system.Service) error {
			return agent.Run(ctx, settings, *isServer, service, log)
		})
	}
	results := make(chan error)
	service := system.NewService(len(daemons))
	go service.Report(ctx)
	for _, run := range daemons {
		go func() { results <- run(service) }()
	}
	for range daemons {
		err = errors.Join(err, <-results)
		stop()
	}
	return err
}

func openConfig(dir, sandboxOverlay string) (*config.Live, error) {
	if sandboxOverlay != "" {
		return config.OpenSandbox(config.File(dir), sandboxOverlay)
	}
	return config.Open(config.File(dir))
}

func joinCommand() console.Command {
	return console.Command{
		Name:    "join",
		Summary: "Add this host to a cluster",
		Usage:   "purser join [--head] [--etc DIR] HEAD[:PORT][,...] TOKEN",
		Options: `
First run "purser token" on a head to get TOKEN. The token decides whether this
host becomes a compute node or a login node. HEAD is the head's host name or
address. If there are several heads, you can list them with commas.

After this host has joined, start purser-agent on it.

Options:
  --head     join as one more head, with a token from "purser token --head".
             Afterwards, start purser-server, and run "purser config pull"
  --etc DIR  the configuration directory (default: /etc/purser)

Examples:
  purser join head.example.org "$TOKEN"
      Join the cluster whose head is head.example.org.
`,
		Run: func(c *console.Console, args []string) error {
			flags := console.Flags()
			asHead := flags.Bool("head", false, "")
			settings, etc, operands, err := hostSettings(flags, args, "HEAD", "TOKEN")
			if err != nil {
				return err
			}
			if *asHead {
				return joinAsHead(c, settings, etc, operands[0], operands[1])
			}
			membership, err := agent.Join(settings, operands[0], operands[1])
			if err != nil {
				return err
			}
			c.Printf("%s has joined %s as a %s host.\n", membership.Name, membership.Head, membership.Role)
			return nil
		},
	}
}

func joinAsHead(c *console.Console, settings *config.Config, etc, addresses, token string) error {
	self, differences, err := head.Join(settings, etc, addresses, token)
	if err == nil {
		c.Printf("%s has joined as a head, at %s. Now start purser-server on this host. "+
			"To see when it has caught up, run: purser heads\n", self.Name, self.Address)
	}
	// The differences are shown after a failure too, because they may be its reason.
	for _, part := range differences {
		c.Printf("This host differs from the leader in its %s.\n", part)
	}
	return err
}

func pamCommand() console.Command {
	return console.Command{
		Name:    "pam",
		Summary: "Allow ssh to a node only for users who have a job on it",
		Usage:   "purser pam [--etc DIR]",
		Options: `
purser pam runs from pam_exec on a compute node. It refuses a user who has no
job on the node. It moves any other user's login into that user's job. Root is
always let in.

To use it, add these lines to /etc/pam.d/sshd. Put the first before the other
account lines, and the second after pam_systemd.

    account required pam_exec.so quiet stdout /usr/bin/purser pam
    session required pam_exec.so quiet /usr/bin/purser pam

Under SELinux, "purser doctor" checks that the policy allows this.

Options:
  --etc DIR  the configuration directory (default: /etc/purser)
`,
		Run: runPAM,
	}
}

// runPAM checks a login at the account stage, and moves it into the user's job when its session opens.
func runPAM(c *console.Console, args []string) error {
	stage := os.Getenv("PAM_TYPE")
	user := os.Getenv("PAM_USER")
	// Root must get in whatever has gone wrong.
	if user == "root" || stage == "close_session" {
		return nil
	}
	settings, _, _, err := hostSettings(console.Flags(), args)
	if err != nil {
		return err
	}
	if stage != "account" && stage != "open_session" {
		return errors.New("this command runs from pam_exec, in the account and session stages; see purser pam --help")
	}
	loginPID := 0
	if stage == "open_session" {
		loginPID = os.Getppid()
	}
	// pam_exec passes on the login's variables, not a PATH to trust.
	if err := os.Setenv("PATH", "/usr/bin:/bin"); err != nil {
		return denyLogin(c, err)
	}
	if err := agent.AdoptLogin(settings, user, loginPID); err != nil {
		return denyLogin(c, err)
	}
	return nil
}

func denyLogin(c *console.Console, reason error) error {
	c.Printf("Access denied: %s\n", console.Printable(reason.Error()))
	return console.Exit(1)
}

// hostSettings parses --etc and the named operands, and loads the configuration.
func hostSettings(
	flags *flag.FlagSet,
	args []string,
	names ...string,
) (settings *config.Config, etc string, operands []string, err error) {
	flags.StringVar(&etc, "etc", config.DefaultDir, "")
	operands, err = console.Operands(flags, args, names...)
	if err != nil {
		return nil, "", nil, err
	}
	settings, err = config.Load(config.File(etc))
	return settings, etc, operands, err
}
