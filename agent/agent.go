// Package agent is the daemon on a node. It holds one connection to the head, keeps the node's runs in step with the
// state that the head wants, and relays the requests of local commands.
//
// connection.go talks to the head, and hands each desired state to a runs.Manager. That acts through host.go, which
// gives each run to a supervisor process. node.go inspects the machine, and memory.go protects the memory that jobs
// have booked.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"purser/agent/runs"
	"purser/agent/supervisor"
	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/config"
	"purser/core/model"
	"purser/core/model/userdb"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/protocol"
)

// agent is the state of the daemon.
type agent struct {
	config        *config.Live
	log           *slog.Logger
	dir           supervisor.Dir
	users         userdb.Directory
	sitePublisher api.SitePublisher
	// kernelBoot is the kernel's boot id.
	kernelBoot    string
	systemdLimits supervisor.SystemdLimits

	runs   *runs.Manager
	pool   pool
	memory memoryGuard
	hooks  nodeHooks
	node   atomic.Pointer[nodeInfo]

	// identity is changed only by the goroutine of the connection, under identityMu.
	identity   *protocol.Identity
	identityMu sync.Mutex
	// leader is the address at which the leading head was last found.
	leader atomic.Pointer[string]
	// session is nil while the head cannot be reached.
	session atomic.Pointer[protocol.Session]
	// connectionError says why there is no connection. It is nil before the first attempt, and empty while connected.
	connectionError atomic.Pointer[string]
	// reportDue asks for a report to be sent.
	reportDue *syncx.DelayedNotifier
	// sendLaunches is true from when a restored head asks how the runs were launched until it sends a desired state.
	sendLaunches atomic.Bool
	// probe shows systemd's watchdog that the agent is alive. The loop that dials answers it or, once that has
	// connected, the loop that reports.
	probe syncx.Probe

	// mu guards the fields below. Do not call runs while holding it, because runs takes it through SavePosition.
	mu sync.Mutex
	// stateID is a random text that changes if the node's state directory is lost.
	stateID string
	// rebooting is true once the head's order to reboot has been acted on.
	rebooting   bool
	rebootError string
}

// Run runs the agent until ctx ends. Running jobs go on without it. withHead says that this process is a head as well.
func Run(ctx context.Context, settings *config.Live, withHead bool, service system.Service, log *slog.Logger) error {
	dir := supervisor.Dir(settings.Get().NodeDir())
	a := &agent{
		config:    settings,
		log:       log,
		dir:       dir,
		pool:      pool{dir: dir},
		memory:    memoryGuard{runs: map[model.RunID]*guardedRun{}},
		hooks:     nodeHooks{changed: syncx.NewNotifier()},
		reportDue: syncx.NewDelayedNotifier(protocol.ReportDelay),
		probe:     make(syncx.Probe),
	}
	if err := makeDirs(dir); err != nil {
		return err
	}
	lock, err := system.Lock(string(dir))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := labelRecords(dir); err != nil {
		log.Warn("cannot give the jobs' records their SELinux label; purser pam may refuse users", "error", err)
	}
	if err := a.enrol(ctx, withHead); err != nil {
		return err
	}
	a.leader.Store(new(a.identity.Addresses()[0]))
	isCompute := a.identity.Role == model.ComputeRole
	a.node.Store(&nodeInfo{healthCheckPending: isCompute})
	a.systemdLimits, err = supervisor.ReadSystemdLimits()
	if err != nil {
		log.Warn("cannot read systemd's default limits; jobs will inherit the agent's limits", "error", err)
	}
	if err := a.linkLauncher(); err != nil {
		return err
	}
	if err := a.recoverRuns(); err != nil {
		return err
	}
	if isCompute {
		if err := a.startHookRelay(ctx); err != nil {
			return err
		}
		go a.monitorNode(ctx)
		go a.pool.closeIdle(ctx)
		go a.runHealthHooks(ctx)
		go a.guardMemory(ctx)
	}
	go a.guardFromTmpfiles(ctx)
	go a.stayConnected(ctx)
	if a.identity.OnHead {
		// The head serves this host's commands.
		a.announceReady(ctx, service)
		<-ctx.Done()
		return nil
	}
	socket, err := system.Listen(api.Socket(), 0o666)
	if err != nil {
		return err
	}
	go a.announceReady(ctx, service)
	limiter := serving.NewLimiter(settings)
	return serving.Serve(ctx, limiter.Socket(socket, a.identity.Role), a.relay(limiter), log)
}

func makeDirs(dir supervisor.Dir) error {
	return errors.Join(
		system.MakeDir(string(dir), 0o711),
		system.MakeDir(dir.Records(), 0o700),
		system.MakeDir(dir.Sockets(), 0o700),
		system.MakeDir(dir.Jobs(), 0o711),
		system.MakeDir(dir.Undelivered(), 0o711),
		system.MakeDir(dir.JobOwners(), 0o700),
	)
}

// announceReady tells the service manager that the agent is ready, once its first attempt to connect has ended. Failure
// counts too, because a node must be able to start while its head is down.
func (a *agent) announceReady(ctx context.Context, service system.Service) {
	for a.connectionError.Load() == nil && ctx.Err() == nil {
		syncx.Sleep(ctx, 10*time.Millisecond)
	}
	service <- func(ctx context.Context) string {
		a.probe.Ping(ctx)
		jobs := len(a.runs.Launched())
		if why := model.WithDefault("", a.connectionError.Load()); why != "" {
			return fmt.Sprintf("Jobs here: %d. No connection to %s: %s", jobs, a.leaderAddress(), why)
		}
		return fmt.Sprintf("Jobs here: %d. Connected to %s.", jobs, a.leaderAddress())
	}
}

// linkLauncher points the node's pbs_rsh at this binary. It replaces the link by a rename, because running jobs use it.
func (a *agent) linkLauncher() error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	link := a.dir.Launcher()
	if err := system.MakeDir(filepath.Dir(link), 0o755); err != nil {
		return err
	}
	if err := os.RemoveAll(link + ".new"); err != nil {
		return err
	}
	if err := os.Symlink(binary, link+".new"); err != nil {
		return err
	}
	return os.Rename(link+".new", link)
}

func (a *agent) isSandbox() bool { return a.config.Get().IsSandbox() }
