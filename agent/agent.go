// Package agent is the daemon on a node. It holds one connection to the head,
// keeps the node's runs in step with the head's orders, and relays local commands.
package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"purser/agent/books"
	"purser/agent/supervisor"
	"purser/core/api"
	"purser/core/config"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
	"purser/core/users"
)

type wish = system.Latest[link.Wish]

type agent struct {
	config *config.Live
	log    *slog.Logger
	dir    supervisor.Dir
	// identity is changed only by the connection, under identityMu.
	identity   *link.Identity
	identityMu sync.Mutex
	leader     atomic.Pointer[string]
	users      users.Directory
	pool       pool
	bookings   memoryGuard
	// kernelBoot changes at a reboot. memory changes if the records of runs are lost.
	kernelBoot, memory string
	// session is nil while the head cannot be reached.
	session atomic.Pointer[link.Session]
	machine atomic.Pointer[machine]
	// changed asks for a report to be sent.
	changed *system.PatientWake
	hooks   nodeHooks
	// recall is true from when the head asks how the runs began until it gives orders.
	recall atomic.Bool
	// complaint is why there is no connection, and empty while there is one.
	complaint atomic.Pointer[string]
	// probe is taken by the loop that dials or, once that has connected, by the one that reports.
	probe    system.Probe
	baseline supervisor.Baseline

	mu     sync.Mutex
	books  *books.Books
	wishes map[model.RunID]*wish
	// failures is the owners of the runs that have failed to start since the last one that did.
	failures  map[model.RunID]string
	restUntil time.Time
	// rebooting is true once the order has been acted on.
	rebooting     bool
	rebootFailure string
}

// Run serves until ctx ends. Running jobs go on without it. withHead says that
// this process is the head as well.
func Run(ctx context.Context, settings *config.Live, withHead bool, service system.Service, log *slog.Logger) error {
	dir := settings.Get().NodeDir()
	a := &agent{config: settings, log: log, dir: supervisor.Dir(dir), changed: system.NewPatientWake(link.ReportPatience), wishes: map[model.RunID]*wish{},
		failures: map[model.RunID]string{}, probe: make(system.Probe)}
	a.bookings.runs = map[model.RunID]*guardedRun{}
	a.pool.dir, a.hooks.arrived = a.dir, system.NewWake()
	if err := errors.Join(system.MakeDir(dir, 0o711), system.MakeDir(a.dir.Records(), 0o700), system.MakeDir(a.dir.Sockets(), 0o700),
		system.MakeDir(a.dir.Jobs(), 0o711), system.MakeDir(a.dir.Undelivered(), 0o711)); err != nil {
		return err
	}
	lock, err := system.Lock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := a.enrol(ctx, withHead); err != nil {
		return err
	}
	a.leader.Store(new(a.identity.Addresses()[0]))
	isCompute := a.identity.Role == model.ComputeRole
	a.machine.Store(&machine{checking: isCompute})
	if a.baseline, err = supervisor.ReadBaseline(); err != nil {
		log.Warn("cannot read systemd's default limits; jobs will have the agent's", "error", err)
	}
	if err := cmp.Or(a.linkLauncher(), a.recover()); err != nil {
		return err
	}
	if isCompute {
		go a.examine(ctx)
		go a.pool.tend(ctx)
		go a.watchHealth(ctx)
		go a.guardMemory(ctx)
	}
	go a.stayConnected(ctx)
	if a.identity.OnHead {
		a.announce(ctx, service)
		<-ctx.Done()
		return nil
	}
	socket, err := system.Listen(api.Socket(), 0o666)
	if err != nil {
		return err
	}
	go a.announce(ctx, service)
	guard := api.NewGuard(settings)
	return api.Serve(ctx, guard.Socket(socket, a.identity.Role), a.relay(guard), log)
}

// announce waits for the first word from the head, or the first failure: a node must be able to start while its head is down.
func (a *agent) announce(ctx context.Context, service system.Service) {
	for a.complaint.Load() == nil && ctx.Err() == nil {
		system.Pause(ctx, 10*time.Millisecond)
	}
	service <- func(ctx context.Context) string {
		a.probe.Pass(ctx)
		a.mu.Lock()
		defer a.mu.Unlock()
		if complaint := model.Or("", a.complaint.Load()); complaint != "" {
			return fmt.Sprintf("Jobs here: %d. No connection to %s: %s", len(a.wishes), a.head(), complaint)
		}
		return fmt.Sprintf("Jobs here: %d. Connected to %s.", len(a.wishes), a.head())
	}
}

func (a *agent) linkLauncher() error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	link := a.dir.Launcher()
	// By a rename, because running jobs use it.
	return cmp.Or(system.MakeDir(filepath.Dir(link), 0o755), os.RemoveAll(link+".new"), os.Symlink(binary, link+".new"), os.Rename(link+".new", link))
}

func (a *agent) isSandbox() bool { return os.Getenv("PURSER_SANDBOX") != "" }

// kept is the little that an agent remembers apart from its runs.
type kept struct {
	Memory string     `json:"memory"`
	Stamp  link.Stamp `json:"stamp"`
}

func (a *agent) keptPath() string { return filepath.Join(string(a.dir), "stamp.json") }

func (a *agent) keep(stamp link.Stamp) error {
	text, err := json.Marshal(kept{a.memory, stamp})
	if err != nil {
		return err
	}
	return system.WriteFile(a.keptPath(), text)
}

func kernelBoot() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

// recover takes up the runs that an earlier agent left.
func (a *agent) recover() error {
	boot, err := kernelBoot()
	if err != nil {
		return err
	}
	var last kept
	text, err := os.ReadFile(a.keptPath())
	if err == nil {
		err = json.Unmarshal(text, &last)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if a.kernelBoot, a.memory = boot, last.Memory; last.Stamp.Cluster != a.identity.Cluster {
		a.memory, last.Stamp = rand.Text(), link.Stamp{Cluster: a.identity.Cluster}
		if err := a.keep(last.Stamp); err != nil {
			return err
		}
	}
	records, err := a.dir.ReadAll(true)
	if err != nil {
		return err
	} else if err := a.dir.Sweep(records, boot); err != nil {
		a.log.Warn("cannot remove the sockets of dead supervisors", "error", err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.books = books.New(last.Stamp)
	for _, record := range records {
		a.books.Recover(record.Report(), record.Share, record.Stamp)
		a.wishes[record.Run] = system.NewLatest[link.Wish]()
		if record.MayRun(boot) {
			a.bookings.add(record)
		}
		go a.resume(record, a.wishes[record.Run])
	}
	return nil
}
