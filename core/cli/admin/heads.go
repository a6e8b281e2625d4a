package admin

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/cli/admin/doctor"
	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/store/backup"
)

func headsCommand() console.Command {
	return console.Command{
		Name:    "heads",
		Summary: "List or remove heads, replace their key, or recover a lost quorum",
		Run:     runHeads,
		Usage: "purser heads [--json]\npurser heads remove [--json] NAME\npurser heads rotate [--json]\n" +
			"purser heads recover [--etc DIR] [--json]",
		Options: `
With no action, purser heads lists the heads. It exits 1 if there is no leader.
Without a leader, the list is available only on a head.

To add a head, see "purser join --help". To replace a head, remove it, and then
let the new one join.

Actions:
  remove NAME  remove a head from the cluster
  rotate       replace the cluster's certificate authority, so that the key on
               a removed head's disk or in a backup is refused. Run this as root
               on a head, with every head up. Running jobs continue. All join
               tokens end
  recover      make this host the only head. Use this only if most heads are
               gone for good. Stop purser-server on a surviving head, run this
               there, and start purser-server again

A recovered head adopts the jobs that the nodes are running. It may lack the
latest changes, so it holds all other jobs until you run "purser restore
--release".

Options:
  --etc DIR    for recover, the configuration directory (default: /etc/purser)
  --json       print JSON

Examples:
  purser heads remove head3
      Remove the head named head3.
  purser heads rotate
      Make the key on its disk useless.
`,
	}
}

func runHeads(c *console.Console, args []string) error {
	flags := console.Flags()
	etc := flags.String("etc", "", "")
	asJSON := flags.Bool("json", false, "")
	operands, err := console.AllOperands(flags, args)
	switch {
	case err != nil:
		return err
	case len(operands) == 1 && operands[0] == "recover":
		return recoverHead(c, *etc, *asJSON)
	case *etc != "":
		return pbstext.Usagef("--etc is only for purser heads recover")
	case len(operands) == 2 && operands[0] == "remove":
		return removeHead(c, operands[1], *asJSON)
	case len(operands) == 1 && operands[0] == "rotate":
		return rotateAuthority(c, *asJSON)
	case len(operands) > 0:
		return pbstext.Usagef("the actions are remove NAME, rotate and recover; with no action, it lists the heads")
	}
	return listHeads(c, *asJSON)
}

// listHeads prints the heads, and then fails if none of them leads.
func listHeads(c *console.Console, asJSON bool) error {
	heads, err := c.Client.Heads()
	if err != nil {
		return err
	}
	if err := printResult(c, heads, asJSON, func() { printHeads(c, heads) }); err != nil {
		return err
	}
	// Only the leader lists a head as leaving, so that role also shows that there is a leader.
	showsLeader := func(h api.HeadStatus) bool { return h.Role == api.Leader || h.Role == api.Leaving }
	if !slices.ContainsFunc(heads, showsLeader) {
		return errors.New("no head is the leader; start the heads that are down, or see purser heads --help")
	}
	return nil
}

func printHeads(c *console.Console, heads []api.HeadStatus) {
	const row = "%-12s  %-8s  %-5s  %-21s  %9s  %s\n"
	c.Printf(row, "NAME", "ROLE", "STATE", "ADDRESS", "LOG", "VERSION")
	for _, h := range heads {
		state := "down"
		if h.Up {
			state = "up"
		}
		index := "-"
		if h.LastReport != 0 {
			index = fmt.Sprint(h.Index)
		}
		c.Printf(row, h.Name, h.Role, state, printableOrDash(h.Address), index, printableOrDash(h.Version))
	}
	for _, h := range heads {
		if h.Up && h.Problem != "" {
			c.Printf("%s: %s\n", h.Name, console.Printable(h.Problem))
		} else if h.Up && !h.Complete {
			c.Printf("%s: it is still copying the job history from the other heads\n", h.Name)
		}
	}
	if finding, found := doctor.FormatLevelFinding(heads); found {
		c.Printf("%s\n", finding.Problem)
	}
}

// removeHead removes a head from the cluster, and returns once the other heads no longer list it.
func removeHead(c *console.Console, name string, asJSON bool) error {
	cluster, err := c.Client.Cluster()
	if err != nil {
		return err
	}
	if err := c.Client.RemoveHead(name); err != nil {
		return err
	}
	if err := waitForRemoval(c.Client, name, model.SameHost(cluster.Host, name)); err != nil {
		return err
	}
	return printResult(c, api.RemoveHeadRequest{Name: name}, asJSON, func() {
		c.Printf("Removed the head %s from the cluster.\n", console.Printable(name))
		c.Printf("Its disk still has the cluster's key. To replace that key, run: purser heads rotate\n")
	})
}

// waitForRemoval polls until a head is no longer listed. If it is this host's own head, it stops once it has been
// removed, so a closed socket means the same.
func waitForRemoval(client *api.Client, name string, isLocal bool) error {
	deadline := time.Now().Add(max(client.RetryFor, time.Minute))
	if isLocal {
		client.RetryFor = 0
	}
	isNamed := func(h api.HeadStatus) bool { return model.SameHost(h.Name, name) }
	for {
		heads, err := client.Heads()
		if err == nil && !slices.ContainsFunc(heads, isNamed) {
			return nil
		}
		if isLocal && !system.IsListening(client.Socket) {
			return nil
		}
		if time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("%s has not left the cluster yet; check with purser heads", name), err)
		}
		time.Sleep(pollInterval)
	}
}

// recoverHead makes this host's stopped head the only one of its cluster.
func recoverHead(c *console.Console, etc string, asJSON bool) error {
	cfg, err := config.Load(config.HostFiles(etc)...)
	if err != nil {
		return err
	}
	r, err := backup.Recover(cfg)
	if err != nil {
		return err
	}
	return printResult(c, r, asJSON, func() {
		c.Printf("%s is now the only head. The next job number is %d.\n", r.Head, r.NextJob)
		c.Printf("The earlier state was moved to %s.\n", r.Replaced)
		printStartAdvice(c, r.Jobs)
	})
}
