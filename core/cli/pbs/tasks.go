package pbs

import (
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
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/protocol/stream"
)

// unreachableStatus is ssh's status for a command that could not be started.
const unreachableStatus = 255

func pbsdshCommand() console.Command {
	return console.Command{
		Name:    "pbsdsh",
		Summary: "Run a program on the job's nodes",
		Run:     pbsdsh,
		Usage:   "pbsdsh [-c COPIES|-n LINE|-h HOST|-u] [-s] [-v] [--] PROGRAM [ARG...]",
		Options: `
Use pbsdsh inside a job. It runs PROGRAM once for each line of $PBS_NODEFILE,
with your current environment. It exits with the highest exit status of those
tasks.

Options:
  -c COPIES  run only this many copies, for the first lines of the file
  -n LINE    run one copy, for this line of the file. The first line is 0
  -h HOST    run one copy, on this host
  -u         run one copy on each host
  -s         run the copies one after another (default: all at once)
  -v         report when each task starts and ends
  -o         accepted for compatibility. The tasks' output always comes back

Examples:
  pbsdsh -u hostname
      Print the name of each of the job's nodes.
`,
	}
}

func tmrshCommand() console.Command {
	return console.Command{
		Name:    "pbs_tmrsh",
		Summary: "Run a program on one of the job's nodes",
		Usage:   "pbs_tmrsh [-n] [-l USER] HOST [NAME=VALUE...] PROGRAM [ARG...]",
		Run:     func(c *console.Console, args []string) error { return runRemote(c, args, false) },
		Status:  remoteStatus,
		Options: `
Use pbs_tmrsh inside a job. It runs PROGRAM directly, with no shell. Each
NAME=VALUE is added to the program's environment. The exit status is that of the
program, or 255 if the node cannot be reached.

Options:
  -n       give the program no standard input
  -l USER  accepted only if USER is the job's owner

Examples:
  pbs_tmrsh node02 OMP_NUM_THREADS=4 ./solver
      Run ./solver on node02, with one more variable.
`,
	}
}

func rshCommand() console.Command {
	return console.Command{
		Name:    "pbs_rsh",
		Summary: "Run a shell command on one of the job's nodes, in place of ssh",
		Usage:   "pbs_rsh [-n] [-q] [-x] [-l USER] HOST WORD...",
		Run:     func(c *console.Console, args []string) error { return runRemote(c, args, true) },
		Status:  remoteStatus,
		Options: `
Use pbs_rsh inside a job. As with ssh, your account's shell on HOST reads the
words. The exit status is that of the command, or 255 if the node cannot be
reached. A job's environment tells MPI launchers to use pbs_rsh, so you rarely
need to run it yourself.

Options:
  -n       give the command no standard input
  -q       do not print the messages of pbs_rsh itself
  -x       accepted for compatibility. X11 is never forwarded
  -l USER  accepted only if USER is the job's owner

Examples:
  pbs_rsh node02 'ls $TMPDIR'
      List the job's scratch directory on node02.
`,
	}
}

func remoteStatus(*console.Console, error) int { return unreachableStatus }

// firstTask is the number of the first task that these commands start. The job's script is task 1.
const firstTask = 2

// allocation is the nodes of the job that the command runs in, and the means to start tasks on them.
type allocation struct {
	stream.Access
	// ranks has the node for each line of the node file.
	ranks []string
	// inherited is passed on to every task.
	inherited *stream.Inherited
}

// openAllocation reads the allocation from the job's directory. It fails outside a job.
func openAllocation() (allocation, error) {
	path := os.Getenv(stream.AccessVariable)
	if path == "" {
		return allocation{}, errors.New("not executing under PBS")
	}
	inherited := stream.ReadInherited()
	access, err := os.ReadFile(path)
	if err != nil {
		return allocation{}, err
	}
	// The node file beside it is the original, whatever a script has made of PBS_NODEFILE.
	nodeFile, err := os.ReadFile(filepath.Join(filepath.Dir(path), "nodes"))
	if err != nil {
		return allocation{}, err
	}
	a := allocation{ranks: strings.Fields(string(nodeFile)), inherited: inherited}
	if json.Unmarshal(access, &a.Access) != nil {
		return a, fmt.Errorf("the job's file %s is damaged", path)
	}
	return a, nil
}

// firstRank returns the first line of the node file that has a host. It takes a short name or a full one.
func (a allocation) firstRank(host string) (int, error) {
	self, _ := os.Hostname()
	if host == "localhost" || model.SameHost(host, self) && !slices.Contains(a.Nodes, host) {
		// This node may have another name in the cluster.
		here, err := strconv.Atoi(os.Getenv("PBS_NODENUM"))
		if err == nil && here >= 0 && here < len(a.Nodes) {
			host = a.Nodes[here]
		}
	}
	rank := slices.IndexFunc(a.ranks, func(node string) bool { return host != "" && model.SameHost(node, host) })
	if rank < 0 {
		return 0, fmt.Errorf("%s is not a host of this job", host)
	}
	return rank, nil
}

// run runs a task on the node of open.Rank, relays its streams, and returns its exit status.
func (a allocation) run(open stream.Open, stdin io.Reader) (int, error) {
	node := a.ranks[open.Rank]
	open.Peers = a.Peers
	open.Environment = append(os.Environ(), open.Environment...)
	open.Inherited = a.inherited
	conn, err := a.Dial(a.Peers[slices.Index(a.Nodes, node)], open)
	if err != nil {
		return unreachableStatus, fmt.Errorf("cannot reach the job on %s: %w", node, console.NetworkCause(err))
	}
	exit, err := conn.Relay(stdin, os.Stdout, os.Stderr)
	if err != nil {
		return unreachableStatus, fmt.Errorf("%s: %w", node, console.NetworkCause(err))
	}
	if exit.Error != "" {
		return exit.Status, fmt.Errorf("%s: %s", node, exit.Error)
	}
	return exit.Status, nil
}

// runRemote does pbs_rsh if shell is true, and otherwise pbs_tmrsh.
func runRemote(c *console.Console, args []string, shell bool) error {
	var given letters
	spec := pick(shell, "+l:nqx", "+l:n")
	take := func(o pbstext.Option) error {
		given += letters(o.Letter)
		if o.Letter == 'l' && o.Value != os.Getenv("USER") {
			return o.Illegal("a job's tasks run as its owner")
		}
		return nil
	}
	operands, err := eachOption(args, spec, take)
	if err != nil {
		return err
	}
	if len(operands) == 0 {
		return pbstext.Usagef("name a host and a command")
	}
	// rsh takes options after the host as well.
	words, err := eachOption(operands[1:], spec, take)
	if err != nil {
		return err
	}
	open := stream.Open{Shell: shell, Task: firstTask}
	for !shell && len(words) > 0 && strings.Contains(words[0], "=") {
		open.Environment = append(open.Environment, words[0])
		words = words[1:]
	}
	if len(words) == 0 {
		return pbstext.Usagef("name a host and a command")
	}
	open.Argv = words
	stdin := io.Reader(os.Stdin)
	if given.has("n") {
		stdin = nil
	}
	status, err := runOnHost(operands[0], open, stdin)
	if err != nil && !given.has("q") {
		c.Warnf("%s: %v", c.Name, err)
	}
	return console.Exit(status)
}

// runOnHost runs a task on one of the job's hosts, and returns its exit status.
func runOnHost(host string, open stream.Open, stdin io.Reader) (int, error) {
	a, err := openAllocation()
	if err != nil {
		return unreachableStatus, err
	}
	open.Rank, err = a.firstRank(host)
	if err != nil {
		return unreachableStatus, err
	}
	return a.run(open, stdin)
}

func pbsdsh(c *console.Console, args []string) error {
	var given letters
	var choice pbstext.Option
	argv, err := eachOption(args, "+c:h:n:osuv", func(o pbstext.Option) error {
		given += letters(o.Letter)
		if strings.IndexByte("chnu", o.Letter) >= 0 {
			choice = o
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := given.checkConflicts(conflict{"c", "hnu"}, conflict{"h", "nu"}, conflict{"n", "u"}); err != nil {
		return err
	}
	if len(argv) == 0 {
		return pbstext.Usagef("name a program")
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
			status, err := a.run(stream.Open{Argv: argv, Rank: rank, Task: firstTask + i}, nil)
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

// choose returns the ranks that -c, -h, -n or -u selects. If none was given, choice is zero and selects all.
func (a allocation) choose(choice pbstext.Option) (ranks []int, err error) {
	number, notNumber := strconv.Atoi(choice.Value)
	switch choice.Letter {
	case 'h':
		rank, err := a.firstRank(choice.Value)
		return []int{rank}, err
	case 'n', 'c':
		if notNumber != nil || number < 0 || choice.Letter == 'c' && number == 0 {
			return nil, choice.Illegal(pick(choice.Letter == 'c', "write a number from 1 up", "write a number"))
		}
		if number > len(a.ranks) || choice.Letter == 'n' && number == len(a.ranks) {
			return nil, fmt.Errorf("only %d nodes available", len(a.ranks))
		}
	}
	for rank, node := range a.ranks {
		isFirst := rank == 0 || node != a.ranks[rank-1]
		if choice.Letter == 0 || choice.Letter == 'u' && isFirst || choice.Letter == 'n' && rank == number ||
			choice.Letter == 'c' && rank < number {
			ranks = append(ranks, rank)
		}
	}
	return ranks, nil
}
