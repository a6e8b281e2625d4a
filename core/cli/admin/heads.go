package admin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/backup"
	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/system"
)

func headsCommand() console.Command {
	return console.Command{Name: "heads", Summary: "List or remove heads, or recover from the loss of most", Run: heads,
		Usage: "purser heads [--json]\npurser heads remove [--json] NAME\npurser heads recover [--etc DIR] [--json]", Options: `
The list exits 1 if no head leads; it then works only on a head. To add one, see
"purser join --help". To replace one, remove it, and let the new one join.

recover is for when most heads are gone for good. Run it on a survivor, with
purser-server stopped there, and then start that. It becomes the only head, and
takes on the jobs that the nodes are running. It may lack the last changes, so
other jobs are held until "purser restore --release".
`}
}

func heads(c *console.Console, args []string) error {
	flags := console.Flags()
	etc, asJSON := flags.String("etc", "", ""), flags.Bool("json", false, "")
	operands, err := console.AllOperands(flags, args)
	switch {
	case err != nil:
		return err
	case len(operands) == 1 && operands[0] == "recover":
		return recoverHead(c, *etc, *asJSON)
	case *etc != "":
		return pbstext.Usagef("--etc goes only with recover")
	case len(operands) == 2 && operands[0] == "remove":
		return removeHead(c, operands[1], *asJSON)
	case len(operands) > 0:
		return pbstext.Usagef("give nothing, remove NAME or recover")
	}
	list, err := c.Client.Heads()
	if err := report(c, list, err, *asJSON, func() { showHeads(c, list) }); err != nil {
		return err
	} else if !slices.ContainsFunc(list, func(h api.HeadStatus) bool { return h.Role == api.Leader || h.Role == api.Leaving }) {
		return errors.New("no head leads")
	}
	return nil
}

func showHeads(c *console.Console, list []api.HeadStatus) {
	const row = "%-12s  %-8s  %-5s  %-21s  %9s  %s\n"
	c.Printf(row, "NAME", "ROLE", "STATE", "ADDRESS", "LOG", "VERSION")
	for _, h := range list {
		state, index := "down", "-"
		if h.Up {
			state = "up"
		}
		if h.Heard != 0 {
			index = fmt.Sprint(h.Index)
		}
		c.Printf(row, h.Name, h.Role, state, console.Printable(cmp.Or(h.Address, "-")), index, console.Printable(cmp.Or(h.Version, "-")))
	}
	for _, h := range list {
		if h.Up && h.Trouble != "" {
			c.Printf("%s: %s\n", h.Name, console.Printable(h.Trouble))
		} else if h.Up && !h.Complete {
			c.Printf("%s: it is fetching the history\n", h.Name)
		}
	}
}

// removeHead returns when the others no longer count on it.
func removeHead(c *console.Console, name string, asJSON bool) error {
	cluster, err := c.Client.Cluster()
	if err == nil {
		err = c.Client.RemoveHead(name)
	}
	isOwn := model.SameHost(cluster.Host, name)
	for deadline := time.Now().Add(max(c.Client.Patience, time.Minute)); err == nil; time.Sleep(50 * time.Millisecond) {
		if isOwn {
			c.Client.Patience = 0
		}
		list, listErr := c.Client.Heads()
		if listErr == nil && !slices.ContainsFunc(list, func(h api.HeadStatus) bool { return model.SameHost(h.Name, name) }) || isOwn && !system.Answers(c.Client.Socket) {
			break
		} else if time.Now().After(deadline) {
			err = errors.Join(fmt.Errorf("%s has not left yet; purser heads shows when it has", name), listErr)
		}
	}
	return report(c, api.Removal{Name: name}, err, asJSON, func() { c.Printf("%s is a head no longer.\n", console.Printable(name)) })
}

func recoverHead(c *console.Console, etc string, asJSON bool) error {
	settings, err := config.Load(config.HostFiles(etc)...)
	if err != nil {
		return err
	}
	r, err := backup.Recover(settings)
	return report(c, r, err, asJSON, func() {
		c.Printf("%s is now the only head. The next job is %d. The earlier state is in %s.\n", r.Head, r.NextJob, r.Replaced)
		c.Printf("Now start it. Of its %d unfinished jobs, those that no node is running stay held until: purser restore --release\n", r.Jobs)
	})
}
