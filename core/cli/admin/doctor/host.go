package doctor

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/archive"
	"purser/core/config"
	"purser/core/link"
	"purser/core/system"
	"purser/lua"
)

func (v *visit) isHead() bool { return system.IsDir(v.settings.HeadDir()) }

func (v *visit) configuration() {
	if v.badTOML != nil {
		v.find("Correct the file. A running daemon keeps the last good version, but will not start with this one.", "%v", v.badTOML)
		return
	}
	for _, path := range []string{v.etc, config.File(v.etc), v.settings.Agent.HealthCheck} {
		if _, err := os.Stat(path); err == nil && system.CheckTrusted(path) != nil && os.Getenv("PURSER_SANDBOX") == "" {
			v.find("Run chown root and chmod go-w on it.", "%s can be changed by others than root", path)
		}
	}
	for _, program := range [][2]string{{"agent.health_check", v.settings.Agent.HealthCheck}, {"server.sendmail", v.settings.Server.Sendmail}} {
		if _, err := exec.LookPath(program[1]); err != nil && program[1] != "" && (os.Geteuid() == 0 || !errors.Is(err, fs.ErrPermission)) {
			v.find("Install it, or correct the key.", "%s is %s, which cannot be run", program[0], program[1])
		}
	}
}

func (v *visit) hooks() {
	set, err := config.ReadHooks(config.HooksDir(v.etc), os.Geteuid() == 0)
	if errors.Is(err, fs.ErrPermission) {
		v.Skipped = "it needs root"
		return
	}
	if !v.isHead() {
		for _, file := range set.Files {
			if lua.IsHook(file) {
				v.find("Move it to the head, which hands hooks to the nodes.", "%s has no effect on this host", lua.SourceName(file))
			}
		}
		return
	}
	if err == nil {
		var hooks *lua.Hooks
		hooks, err = lua.Open(lua.Load{Set: set, Limits: v.settings.Limits.HookLimits(false)}, nil, slog.New(slog.DiscardHandler))
		hooks.Close()
	}
	if err != nil {
		v.find("Correct the file. Until then the last good hooks stay in force.", "%v", err)
	}
}

// identity is nil unless this host has joined, and the caller may know.
func (v *visit) identity() (*link.Identity, error) {
	if !system.IsFile(filepath.Join(v.settings.NodeDir(), link.IdentityFile)) {
		return nil, nil
	}
	id, err := link.OpenIdentity(v.settings.NodeDir())
	if err != nil || !id.Joined() {
		return nil, err
	}
	return id, nil
}

const joinAgain = `Run "purser token" on the head, and "purser join HEAD TOKEN" here with the agent stopped.`

func (v *visit) certificates() {
	id, err := v.identity()
	if v.isHead() && err == nil {
		var authority *link.Authority
		if authority, err = link.OpenAuthority(v.settings.HeadDir(), false); err == nil && time.Until(authority.Expires()) < 365*24*time.Hour {
			v.find("Check the clock. If it is right, found a new cluster before then.", "the cluster's authority expires on %s", authority.Expires().Format(time.DateOnly))
		}
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		v.Skipped = "it needs root"
	case err != nil && v.isHead():
		v.find("Bring back a backup with purser restore.", "%v", err)
	case err != nil:
		v.find("Remove the file. "+joinAgain, "%v", err)
	case id == nil && !v.isHead():
		v.find(joinAgain+" For a head, run: systemctl enable --now purser-server", "this host is neither a head nor has it joined one")
	case id != nil && !id.OnHead && time.Now().After(id.Expires()):
		v.find(joinAgain, "this host's certificate expired on %s, while it was away", id.Expires().Format(time.DateTime))
	}
}

func (v *visit) disk() {
	// Well before the head refuses jobs.
	const least, leastInodes = 256 << 20, 1000
	dirs := []string{v.settings.StateDir}
	if system.IsDir(v.settings.NodeDir()) {
		dirs = append(dirs, v.settings.Agent.TmpDir)
	}
	v.accountingDir()
	for _, dir := range dirs {
		var disk unix.Statfs_t
		switch err := unix.Statfs(dir, &disk); {
		case err != nil && dir == v.settings.StateDir:
			v.Skipped = dir + " cannot be examined"
		case err != nil:
			v.find("Make it, or correct agent.tmp_dir.", "%s: %v", dir, err)
		case disk.Flags&unix.ST_RDONLY != 0:
			v.find("See dmesg for why, and mount it again.", "%s is read-only", dir)
		case int64(disk.Bavail)*disk.Bsize < least || disk.Files > 0 && disk.Ffree < leastInodes:
			v.find("Free some space. On the head, a shorter job_history_duration bounds the history.", "%s has only %dmb and %d inodes free", dir, int64(disk.Bavail)*disk.Bsize>>20, disk.Ffree)
		}
	}
}

// accountingDir finds a fault before any record has had to wait for it, and while the head is down.
func (v *visit) accountingDir() {
	// Only the head's own user can tell what the head may write.
	if unix.Access(v.settings.HeadDir(), unix.W_OK) != nil {
		return
	}
	dir := archive.Dir(v.settings)
	if _, err := os.Lstat(dir); err != nil {
		return
	}
	// The slash makes this fail for anything but a directory.
	if err := unix.Access(dir+"/", unix.W_OK|unix.X_OK); err != nil {
		v.find("Make it a directory that the head can write. Records wait in the history until then.",
			"the accounting directory %s cannot be written: %v", dir, err)
	}
}
