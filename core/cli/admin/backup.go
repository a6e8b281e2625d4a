package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net"
	"os"
	"path/filepath"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/store/backup"
)

func backupCommand() console.Command {
	return console.Command{
		Name:    "backup",
		Summary: "Save a backup of the running head in one file",
		Run:     runBackup,
		Usage:   "purser backup [--json] FILE",
		Options: `
Run this as root on the head. FILE holds the jobs, the settings, the history,
/etc/purser and the cluster's key. Keep it secret.

If FILE exists, it is replaced only after the new backup is complete and has
been checked. To use a backup, see "purser restore --help".

Options:
  --json  print JSON

Examples:
  purser backup purser.backup
      Save a backup in the current directory.
`,
	}
}

func runBackup(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	operands, err := console.Operands(flags, args, "FILE")
	if err != nil {
		return err
	}
	path := operands[0]
	manifest, err := downloadBackup(c.Client, path)
	if err != nil {
		return err
	}
	return printResult(c, manifest, *asJSON, func() {
		c.Printf("Saved a backup of %s in %s. It has %s.\n",
			manifest.Server, path, model.Plural(manifest.Jobs, "unfinished job"))
	})
}

// downloadBackup saves a backup from the head at path. It replaces an earlier file only once the new one has been
// checked and synced.
func downloadBackup(client *api.Client, path string) (backup.Manifest, error) {
	outcome := "no file was kept"
	if info, err := os.Lstat(path); err == nil {
		if !info.Mode().IsRegular() {
			return backup.Manifest{}, fmt.Errorf("%s is not a plain file", path)
		}
		outcome = "no new file was kept, and " + path + " is unchanged"
	}
	dir, name := filepath.Split(path)
	file, err := os.CreateTemp(cmp.Or(dir, "."), "."+name+".*")
	if err != nil {
		return backup.Manifest{}, fmt.Errorf("%s: %w", path, console.Cause(err))
	}
	defer os.Remove(file.Name())
	manifest, err := receiveBackup(client, file)
	if err = cmp.Or(err, file.Close()); err != nil {
		return manifest, fmt.Errorf("%s; %s", describeBackupFailure(err, path), outcome)
	}
	return manifest, system.Rename(file.Name(), path)
}

// receiveBackup writes a backup from the head to a file, syncs the file and checks it.
func receiveBackup(client *api.Client, file *os.File) (backup.Manifest, error) {
	err := client.Backup(func(r io.Reader) error {
		_, err := io.Copy(file, r)
		return err
	})
	if err != nil {
		return backup.Manifest{}, err
	}
	if err := file.Sync(); err != nil {
		return backup.Manifest{}, err
	}
	return backup.Check(io.NewSectionReader(file, 0, math.MaxInt64))
}

// describeBackupFailure says why a backup could not be saved at path.
func describeBackupFailure(err error, path string) string {
	_, isFileError := errors.AsType[*fs.PathError](err)
	_, isNetworkError := errors.AsType[*net.OpError](err)
	switch {
	case isFileError:
		return fmt.Sprintf("%s cannot be written: %v", path, console.Cause(err))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Sprintf("the head did not finish the backup within %.0f minutes", api.BackupTime.Minutes())
	case isNetworkError, api.IsConnectionLost(err):
		return "the head went away before the backup was complete"
	}
	return err.Error()
}
