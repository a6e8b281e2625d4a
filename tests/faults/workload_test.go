//go:build system

package faults

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"

	"purser/tests/harness"
)

// script is the script of every job. It locks each core that the kernel lets it use, for as long as any of its
// processes lives, and writes to the journal if it finds one locked already.
const script = `#!/bin/sh
say() { echo "$1 $PBS_JOBID $TOKEN" >>"$PBS_O_WORKDIR/journal"; }
say begin
while read -r key cores && [ "$key" != Cpus_allowed_list: ]; do :; done </proc/$$/status
exec 8>>/mnt/core.${cores%[-,]*} 9>>/mnt/core.${cores#*[-,]}
case $cores/$PBS_NUM_PPN in
*[-,]*/2) flock -n 8 && flock -n 9 || say shared ;;
*[-,]* | */2) say misplaced ;;
*) flock -n 8 || say shared ;;
esac
case $KIND in
long) sleep 1 ;;
daemon) setsid sleep 600 & ;;
parallel) pbsdsh -u true ;;
doomed) sleep 3 ;;
esac
say end
`

// submission is one qsub.
type submission struct {
	token, kind string
	members     int
	// once is true for a job that is not rerunnable.
	once bool
	// id is empty unless qsub printed one.
	id string
}

// workload is several users who submit for as long as the queue is short.
type workload struct {
	acknowledged atomic.Int64
	stopped      atomic.Bool
	users        sync.WaitGroup

	mu          sync.Mutex
	submissions []*submission
}

func startWork(n *harness.Network) *workload {
	w := &workload{}
	n.Switch.Write("job", script)
	n.Switch.Run("touch journal && chmod 666 journal")
	for _, name := range nodes {
		const makeLocks = "cd /mnt && for core in $(seq 0 $(nproc --all)); do touch core.$core; done && " +
			"chmod 666 core.*"
		n.Hosts[name].Run(makeLocks)
	}
	for i, host := range []string{logins[0], logins[0], heads[0], heads[1], heads[2]} {
		user := n.Hosts[host].As([]string{"ann", "ben"}[i%2])
		w.users.Go(func() {
			random := rand.New(rand.NewPCG(*seed, uint64(i+1)))
			for round := 0; !w.stopped.Load(); round++ {
				w.submitSome(user, random, fmt.Sprintf("t%d-%d-", i, round))
			}
		})
	}
	n.Switch.T.Cleanup(func() { w.stop() })
	return w
}

func (w *workload) stop() []*submission {
	w.stopped.Store(true)
	w.users.Wait()
	return w.submissions
}

func (w *workload) submitSome(user harness.Shell, random *rand.Rand, prefix string) {
	lines := []string{`while [ $(qselect -s Q | wc -l) -gt 30 ]; do sleep 0.2; done`}
	byToken := map[string]*submission{}
	for i := range 10 {
		s := &submission{token: fmt.Sprint(prefix, i), kind: "plain", members: 1, once: random.IntN(3) == 0}
		byToken[s.token] = s
		lines = append(lines, s.choose(random))
	}
	for line := range strings.Lines(user.Try(strings.Join(lines, "\n")).Stdout) {
		token, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		byToken[token].id = id
		w.acknowledged.Add(int64(byToken[token].members))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range byToken {
		w.submissions = append(w.submissions, s)
	}
}

// choose picks the kind of job, and returns a command line that submits it and prints the token and the id.
func (s *submission) choose(random *rand.Rand) string {
	var options, then string
	switch random.IntN(20) {
	case 0, 1, 2:
		s.kind = "array"
		s.members = 10 + random.IntN(40)
		options = fmt.Sprint("-t 1-", s.members)
	case 3:
		s.kind = "long"
	case 4:
		s.kind = "daemon"
	case 5:
		s.kind = "parallel"
		options = "-l nodes=2"
	case 6:
		s.kind = "doomed"
		then = "; qdel $id"
	case 7, 8:
		options = "-l nodes=1:ppn=2"
	case 9, 10:
		options = "${id:+-W depend=afterany:$id}"
	}
	if s.once {
		options += " -r n"
	}
	const line = `id=$(qsub -j oe -o /dev/null -v TOKEN=%s,KIND=%s %s job) && { echo %[1]s $id%[4]s; }`
	return fmt.Sprintf(line, s.token, s.kind, options, then)
}
