package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/sssd"
	"purser/core/platform/system"
	"purser/core/platform/users"
	"purser/core/protocol"
	"purser/core/store/accounting"
	"purser/lua"
)

// checkConfiguration checks that purser.toml loads, that only root can change it, and that the programs and
// resources which it names exist.
func (k *checker) checkConfiguration() {
	if k.configErr != nil {
		k.report(k.configErr.Error(),
			"Correct the file. A running daemon keeps the last good version, but no daemon can start with this file.")
		return
	}
	if !inSandbox() {
		k.checkOnlyRootWrites(k.etc)
		k.checkOnlyRootWrites(config.File(k.etc))
		k.checkOnlyRootWrites(k.cfg.Agent.HealthCheck)
	}
	k.checkProgram("agent.health_check", k.cfg.Agent.HealthCheck)
	k.checkProgram("server.sendmail", k.cfg.Server.Sendmail)
	k.checkPrices()
}

// checkOnlyRootWrites checks that nobody but root can change a file, if it exists.
func (k *checker) checkOnlyRootWrites(path string) {
	if _, err := os.Stat(path); err != nil {
		return
	}
	if system.CheckTrusted(path) != nil {
		k.report(path+" can be changed by users other than root", "Run chown root and chmod go-w on it.")
	}
}

// checkProgram checks that the program which a key of purser.toml names, if any, can be run.
func (k *checker) checkProgram(key, program string) {
	if program == "" {
		return
	}
	_, err := exec.LookPath(program)
	// The daemons may run a program that an ordinary caller may not.
	callerLacksRights := os.Geteuid() != 0 && errors.Is(err, fs.ErrPermission)
	if err != nil && !callerLacksRights {
		k.report(fmt.Sprintf("%s is %s, which cannot be run", key, program),
			"Install the program, or correct the key in purser.toml.")
	}
}

// checkHooks checks that a head's hooks load, and that any other host has none.
func (k *checker) checkHooks() {
	const remedy = "Correct the file. Until then the last good hooks stay in force."
	set, err := config.ReadHooks(config.HooksDir(k.etc), os.Geteuid() == 0)
	if errors.Is(err, fs.ErrPermission) {
		k.skip(needsRoot)
		return
	}
	if !k.isHead() {
		for _, file := range set.Files {
			if lua.IsHook(file) {
				k.report(lua.SourceName(file)+" has no effect on this host",
					"Move the file to the head. The head sends the hooks to the nodes.")
			}
		}
		return
	}
	if err != nil {
		k.report(err.Error(), remedy)
		return
	}
	load := lua.Load{Set: set, Limits: k.cfg.Limits.HookLimits(false)}
	hooks, err := lua.Open(load, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		k.report(err.Error(), remedy)
		return
	}
	hooks.Close()
}

// identity returns the identity with which this host has joined the cluster. It returns nil if the host has not
// joined, or if the caller cannot see the file.
func (k *checker) identity() (*protocol.Identity, error) {
	if !system.IsFile(filepath.Join(k.cfg.NodeDir(), protocol.IdentityFile)) {
		return nil, nil
	}
	id, err := protocol.OpenIdentity(k.cfg.NodeDir())
	if err != nil || !id.Joined() {
		return nil, err
	}
	return id, nil
}

const joinRemedy = `Run "purser token" on the head. Then stop the agent here, and run "purser join HEAD TOKEN".`

// checkCertificates checks this host's certificate and, on a head, the cluster's certificate authority.
func (k *checker) checkCertificates() {
	id, err := k.identity()
	if err == nil && k.isHead() {
		err = k.checkAuthority()
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		k.skip(needsRoot)
	case err != nil && k.isHead():
		k.report(err.Error(), `Restore a backup with "purser restore".`)
	case err != nil:
		k.report(err.Error(), "Remove the file. "+joinRemedy)
	case id == nil && !k.isHead():
		k.report("this host is not a head, and has not joined a cluster",
			joinRemedy+" To make this host a head instead, run: systemctl enable --now purser-server")
	case id != nil && !id.OnHead && time.Now().After(id.Expires()):
		expired := id.Expires().Format(time.DateTime)
		k.report("this host's certificate expired on "+expired+", while the host was not connected", joinRemedy)
	}
}

// checkAuthority reports a certificate authority that expires within a year. It fails if it cannot read it.
func (k *checker) checkAuthority() error {
	authority, err := protocol.OpenAuthority(k.cfg.HeadDir(), false)
	if err != nil {
		return err
	}
	if time.Until(authority.Expires()) < 365*24*time.Hour {
		k.report("the cluster's certificate authority expires on "+authority.Expires().Format(time.DateOnly),
			"Check the clock. If it is right, run purser heads rotate before that date.")
	}
	return nil
}

// checkDisk checks that the directories which the daemons write are writable and have room.
func (k *checker) checkDisk() {
	k.checkAccountingDir()
	k.checkFileSystem(k.cfg.StateDir)
	if system.IsDir(k.cfg.NodeDir()) {
		k.checkFileSystem(k.cfg.Agent.TmpDir)
	}
}

func (k *checker) checkFileSystem(dir string) {
	// These limits give a warning well before the head refuses jobs.
	const (
		minFreeBytes  = 256 << 20
		minFreeInodes = 1000
	)
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	freeBytes := int64(stat.Bavail) * stat.Bsize
	switch {
	case err != nil && dir == k.cfg.StateDir:
		k.skip(dir + " cannot be examined")
	case err != nil:
		k.report(fmt.Sprintf("%s: %v", dir, err), "Create the directory, or correct agent.tmp_dir.")
	case stat.Flags&unix.ST_RDONLY != 0:
		k.report(dir+" is read-only", "Look for the cause in dmesg, and then remount the file system read-write.")
	case freeBytes < minFreeBytes || stat.Files > 0 && stat.Ffree < minFreeInodes:
		k.report(fmt.Sprintf("%s has only %dmb and %d inodes free", dir, freeBytes>>20, stat.Ffree),
			"Free some space. On the head, a shorter job_history_duration makes the history smaller.")
	}
}

// checkAccountingDir checks that the head can write its accounting files. It looks at the directory itself, so it
// finds the fault before a record is delayed by it, and also while the head is down.
func (k *checker) checkAccountingDir() {
	// Only the head's own user can tell what the head may write.
	if unix.Access(k.cfg.HeadDir(), unix.W_OK) != nil {
		return
	}
	dir := accounting.Dir(k.cfg)
	if _, err := os.Lstat(dir); err != nil {
		return
	}
	// The slash makes this fail for anything but a directory.
	if err := unix.Access(dir+"/", unix.W_OK|unix.X_OK); err != nil {
		k.report(fmt.Sprintf("the accounting directory %s cannot be written: %v", dir, err),
			"Make it a directory that the head can write. Until then, the records are kept in the history.")
	}
}

// checkUsers checks that this host can look up, and quickly, the users that Purser needs.
func (k *checker) checkUsers() {
	const (
		slowLookup = 2 * time.Second
		remedy     = `Check /etc/nsswitch.conf, and SSSD or LDAP. "getent passwd NAME" must work on every host.`
	)
	if outage := sssd.ReadStatus().Outage(); outage != "" {
		k.report(outage, "Check the directory's servers, and journalctl -u sssd. Until then, some jobs wait.")
		return
	}
	var directory users.Directory
	for _, name := range k.usersToLookUp() {
		start := time.Now()
		if _, err := directory.ByName(name); err != nil {
			k.report(err.Error(), remedy)
		}
		if took := time.Since(start); took > slowLookup {
			k.report(fmt.Sprintf("looking up %s took %v", name, took.Round(time.Second)), remedy)
			return
		}
	}
}

// usersToLookUp returns root, the user as whom a head runs hooks, and some owners of unfinished jobs.
func (k *checker) usersToLookUp() []string {
	const maxUsers = 50
	names := []string{"root"}
	if k.isHead() && os.Geteuid() == 0 {
		names = append(names, k.cfg.Server.HookUser)
	}
	lines, _ := k.client.Jobs(api.JobQuery{}) // checkConnections reports a head that does not answer.
	for _, line := range lines {
		job := line.Job
		if job != nil && job.State != model.Finished && len(names) < maxUsers && !slices.Contains(names, job.Owner) {
			names = append(names, job.Owner)
		}
	}
	return names
}
