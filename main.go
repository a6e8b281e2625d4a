// Purser is a batch system for compute clusters. This one binary is the head,
// the agent on each node, and every command.
package main

import (
	"cmp"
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
	"purser/core/server"
	"purser/core/system"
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
		err = supervisor.Main(args[1], system.NewLog())
	case len(args) == 1 && args[0] == lua.Flag:
		err = vm.Main()
	case len(args) == 1 && args[0] == supervisor.EnterFlag:
		err = supervisor.Enter()
	case len(args) > 0 && strings.HasPrefix(args[0], "--") && !slices.Contains(args, "--help") && args[0] != "--version":
		err = runDaemons(args, system.NewLog())
	default:
		if slices.Contains(args, "--help") && strings.HasPrefix(args[0], "--") {
			args = []string{"--help"}
		}
		etc, _ := fs.Sub(shipped, "etc") // The name is valid.
		os.Exit(cli.Main(args, etc, joinCommand(), pamCommand()))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "purser:", strings.ReplaceAll(err.Error(), "\n", "; "))
		if errors.Is(err, server.ErrHalted) {
			os.Exit(haltedStatus)
		}
		os.Exit(1)
	}
}

// haltedStatus tells systemd not to start the head again.
const haltedStatus = 3

func runDaemons(args []string, log *slog.Logger) error {
	flags := console.Flags()
	isServer, isAgent := flags.Bool("server", false, ""), flags.Bool("agent", false, "")
	// A sandbox's daemons share one configuration, and each has an overlay of its own.
	etc, overlay := flags.String("etc", config.DefaultDir, ""), flags.String("overlay", "", "")
	if _, err := console.Operands(flags, args); err != nil {
		return err
	} else if !*isServer && !*isAgent {
		return errors.New("give --server, --agent or both")
	}
	if _, err := os.ReadDir(*etc); err != nil && *etc != config.DefaultDir {
		return err
	}
	dir, err := filepath.Abs(*etc)
	if err != nil {
		return err
	}
	settings, err := config.Open(config.File(dir), *overlay)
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
		daemons = append(daemons, func(service system.Service) error { return server.Run(ctx, settings, service, log) })
	}
	if *isAgent {
		daemons = append(daemons, func(service system.Service) error { return agent.Run(ctx, settings, *isServer, service, log) })
	}
	results, service := make(chan error), system.NewService(len(daemons))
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

func joinCommand() console.Command {
	return console.Command{Name: "join", Summary: "Enrol this host in a cluster", Usage: "purser join [--head] [--etc DIR] HEAD[:PORT][,...] TOKEN", Options: `
TOKEN comes from "purser token" on a head, and decides whether this host
becomes a compute node or a login node. Then start the agent.

  --head  make it a further head, with a token of "purser token --head". Copy
          the policy in /etc/purser to it first, and start the server after
`, Run: func(c *console.Console, args []string) error {
		flags := console.Flags()
		asHead := flags.Bool("head", false, "")
		settings, etc, operands, err := hostSettings(flags, args, "HEAD", "TOKEN")
		if err != nil {
			return err
		} else if *asHead {
			self, differences, err := server.Join(settings, etc, operands[0], operands[1])
			if err == nil {
				c.Printf("%s has joined as a head, at %s. Start purser-server here; purser heads shows when it has caught up.\n", self.Name, self.Address)
			}
			for _, part := range differences {
				c.Printf("This host differs from the leading head in its %s.\n", part)
			}
			return err
		}
		membership, err := agent.Join(settings, operands[0], operands[1])
		if err == nil {
			c.Printf("%s has joined %s as a %s host.\n", membership.Name, membership.Head, membership.Role)
		}
		return err
	}}
}

func pamCommand() console.Command {
	return console.Command{Name: "pam", Summary: "Refuse ssh to users with no job here, and put their logins in their jobs", Usage: "purser pam [--etc DIR]", Options: `
For pam_exec. In /etc/pam.d/sshd, with the second line after pam_systemd:

  account required pam_exec.so quiet stdout /usr/bin/purser pam
  session required pam_exec.so quiet /usr/bin/purser pam
`, Run: func(c *console.Console, args []string) error {
		stage, user, adopt := os.Getenv("PAM_TYPE"), os.Getenv("PAM_USER"), 0
		// Root must get in whatever has gone wrong.
		if user == "root" || stage == "close_session" {
			return nil
		}
		settings, _, _, err := hostSettings(console.Flags(), args)
		switch {
		case err != nil:
			return err
		case stage == "open_session":
			adopt = os.Getppid()
		case stage != "account":
			return errors.New("this is for the account and session stages of pam_exec")
		}
		// pam_exec passes on the login's variables, not a PATH to trust.
		if err := cmp.Or(os.Setenv("PATH", "/usr/bin:/bin"), agent.Admit(settings, user, adopt)); err != nil {
			c.Printf("Access denied: %s\n", console.Printable(err.Error()))
			return console.Exit(1)
		}
		return nil
	}}
}

// hostSettings reads --etc and the named operands.
func hostSettings(flags *flag.FlagSet, args []string, names ...string) (settings *config.Config, etc string, operands []string, err error) {
	flags.StringVar(&etc, "etc", config.DefaultDir, "")
	if operands, err = console.Operands(flags, args, names...); err == nil {
		settings, err = config.Load(config.File(etc))
	}
	return settings, etc, operands, err
}
