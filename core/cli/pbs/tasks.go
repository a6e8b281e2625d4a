package pbs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/stream"
)

// unreachable is ssh's status for a command that could not be started.
const unreachable = 255

func pbsdshCommand() console.Command {
	return console.Command{Name: "pbsdsh", Summary: "Run a program on the job's nodes", Run: pbsdsh,
		Usage: "pbsdsh [-c COPIES | -n LINE | -h HOST | -u] [-s] [-v] [--] PROGRAM [ARG...]", Options: `
Inside a job, runs PROGRAM once for each line of $PBS_NODEFILE, with the caller's
environment, and exits with the highest status.

  -c COPIES  only so many copies
  -n LINE    only for this line, counted from 0
  -h HOST    once, on this host
  -u         once on each host
  -s         one after another
  -o         relay the output; this is always done
  -v         say when each task starts and ends
`}
}

func tmrshCommand() console.Command {
	return console.Command{Name: "pbs_tmrsh", Summary: "Run a program on one of the job's nodes", Usage: "pbs_tmrsh [-n] [-l USER] HOST [NAME=VALUE...] PROGRAM [ARG...]",
		Run: func(c *console.Console, args []string) error { return remote(c, args, false) }, Status: remoteStatus, Options: `
No shell reads the words. -n gives the program no input.
`}
}

func rshCommand() console.Command {
	return console.Command{Name: "pbs_rsh", Summary: "Run a shell command on one of the job's nodes, in place of ssh", Usage: "pbs_rsh [-n] [-q] [-x] [-l USER] HOST WORD...",
		Run: func(c *console.Console, args []string) error { return remote(c, args, true) }, Status: remoteStatus, Options: `
MPI's launchers find it by themselves. As with ssh, a shell reads the words, -n
gives it no input, -q drops this command's own messages and -x asks for no X11.
`}
}

func remoteStatus(*console.Console, error) int { return unreachable }

// allocation is the job that the command runs in.
type allocation struct {
	stream.Access
	// ranks is the lines of the node file.
	ranks []string
	// inherited is passed on to every task.
	inherited *stream.Inherited
}

func openAllocation() (a allocation, err error) {
	path := os.Getenv(stream.AccessVariable)
	if path == "" {
		return a, errors.New("not executing under PBS")
	}
	a.inherited = stream.ReadInherited()
	text, err := os.ReadFile(path)
	// The file beside it is the original, whatever a script has made of PBS_NODEFILE.
	lines, linesErr := os.ReadFile(filepath.Join(filepath.Dir(path), "nodes"))
	if err = cmp.Or(err, linesErr); err == nil {
		a.ranks, err = strings.Fields(string(lines)), json.Unmarshal(text, &a.Access)
	}
	return a, err
}

// firstRank takes a short name or a full one.
func (a allocation) firstRank(host string) (int, error) {
	if self, _ := os.Hostname(); host == "localhost" || model.SameHost(host, self) && !slices.Contains(a.Nodes, host) {
		if here, err := strconv.Atoi(os.Getenv("PBS_NODENUM")); err == nil && here >= 0 && here < len(a.Nodes) {
			host = a.Nodes[here]
		}
	}
	if rank := slices.IndexFunc(a.ranks, func(node string) bool { return host != "" && model.SameHost(node, host) }); rank >= 0 {
		return rank, nil
	}
	return 0, fmt.Errorf("%s is not a host of this job", host)
}

func (a allocation) run(open stream.Open, stdin io.Reader) (int, error) {
	node := a.ranks[open.Rank]
	open.Peers, open.Environment = a.Peers, append(os.Environ(), open.Environment...)
	open.Inherited = a.inherited
	conn, err := stream.Dial(stream.Resolve(a.Peers[slices.Index(a.Nodes, node)], a.Head), a.Secret, open)
	var exit stream.Exit
	if err == nil {
		exit, err = conn.Relay(stdin, os.Stdout, os.Stderr)
	}
	if err != nil {
		return unreachable, fmt.Errorf("%s: %w", node, err)
	} else if exit.Error != "" {
		return exit.Status, fmt.Errorf("%s: %s", node, exit.Error)
	}
	return exit.Status, nil
}

func remote(c *console.Console, args []string, shell bool) error {
	var given letters
	spec, take := pick(shell, "+l:nqx", "+l:n"), func(o pbstext.Option) error {
		if given += letters(o.Letter); o.Letter == 'l' && o.Value != os.Getenv("USER") {
			return o.Illegal("a job's tasks run as its owner")
		}
		return nil
	}
	operands, err := eachOption(args, spec, take)
	var words []string
	if err == nil && len(operands) > 0 {
		// rsh takes options after the host as well.
		words, err = eachOption(operands[1:], spec, take)
	}
	open := stream.Open{Shell: shell, Task: 2}
	for ; !shell && len(words) > 0 && strings.Contains(words[0], "="); words = words[1:] {
		open.Environment = append(open.Environment, words[0])
	}
	if open.Argv = words; err != nil || len(words) == 0 {
		return cmp.Or(err, pbstext.Usagef("name a host and a command"))
	}
	a, err := openAllocation()
	if err == nil {
		open.Rank, err = a.firstRank(operands[0])
	}
	status, stdin := unreachable, io.Reader(os.Stdin)
	if given.has("n") {
		stdin = nil
	}
	if err == nil {
		status, err = a.run(open, stdin)
	}
	if err != nil && !given.has("q") {
		c.Warnf("%s: %v", c.Name, err)
	}
	return console.Exit(status)
}

func pbsdsh(c *console.Console, args []string) error {
	var given letters
	var choice pbstext.Option
	argv, err := eachOption(args, "+c:h:n:osuv", func(o pbstext.Option) error {
		if given += letters(o.Letter); strings.IndexByte("chnu", o.Letter) >= 0 {
			choice = o
		}
		return nil
	})
	if err = cmp.Or(err, given.conflict([2]string{"c", "hnu"}, [2]string{"h", "nu"}, [2]string{"n", "u"})); err != nil || len(argv) == 0 {
		return cmp.Or(err, pbstext.Usagef("name a program"))
	}
	a, err := openAllocation()
	if err != nil {
		return err
	}
	ranks, err := a.choose(choice)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var tasks sync.WaitGroup
	worst := 0
	note := func(wanted bool, format string, args ...any) {
		mu.Lock()
		defer mu.Unlock()
		if wanted {
			c.Warnf("pbsdsh: "+format, args...)
		}
	}
	for i, rank := range ranks {
		tasks.Go(func() {
			note(given.has("v"), "task %d starts on %s", i, a.ranks[rank])
			status, err := a.run(stream.Open{Argv: argv, Rank: rank, Task: i + 2}, nil)
			note(err != nil, "%v", err)
			note(status != 0 || given.has("v"), "task %d exit status %d", i, status)
			mu.Lock()
			defer mu.Unlock()
			worst = max(worst, status)
		})
		if given.has("s") {
			tasks.Wait()
		}
	}
	tasks.Wait()
	return console.Exit(worst)
}

func (a allocation) choose(choice pbstext.Option) (ranks []int, err error) {
	number, notNumber := strconv.Atoi(choice.Value)
	switch choice.Letter {
	case 'h':
		rank, err := a.firstRank(choice.Value)
		return []int{rank}, err
	case 'n', 'c':
		if notNumber != nil || number < 0 || choice.Letter == 'c' && number == 0 {
			return nil, choice.Illegal(pick(choice.Letter == 'c', "write a number from 1 up", "write a number"))
		} else if number > len(a.ranks) || choice.Letter == 'n' && number == len(a.ranks) {
			return nil, fmt.Errorf("only %d nodes available", len(a.ranks))
		}
	}
	for rank, node := range a.ranks {
		isFirst := rank == 0 || node != a.ranks[rank-1]
		if choice.Letter == 0 || choice.Letter == 'u' && isFirst || choice.Letter == 'n' && rank == number || choice.Letter == 'c' && rank < number {
			ranks = append(ranks, rank)
		}
	}
	return ranks, nil
}
