package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A job runs under its owner's login shell, which reads the profile in the owner's home directory. To keep the tests
// away from the files of whoever runs them, each Shell has an empty home directory of its own. The daemons look
// accounts up by running getent, so a wrapper on PATH reports that directory as the user's home.

// getentWrapper is formatted with the path of the real getent and the uid of whoever runs the tests.
const getentWrapper = `#!/bin/sh
case " $* " in
*" passwd "*) ;;
*) exec '%[1]s' "$@" ;;
esac
entries=$('%[1]s' "$@") || exit
while IFS=: read -r name password uid gid comment home shell; do
	[ "$uid" != %[2]d ] || home=${HOME:?}
	printf '%%s\n' "$name:$password:$uid:$gid:$comment:$home:$shell"
done <<END
$entries
END
`

// startupVariables make a shell read files from outside its home directory.
var startupVariables = []string{"ENV", "BASH_ENV", "ZDOTDIR"}

// installGetent writes the wrapper into dir, which every Shell has on its PATH.
func installGetent(dir string) error {
	getent, err := exec.LookPath("getent")
	if err != nil {
		return err
	}
	path := filepath.Join(dir, "getent")
	if err := os.WriteFile(path, fmt.Appendf(nil, getentWrapper, getent, os.Geteuid()), 0o755); err != nil {
		return err
	}
	// Other users run it too, whatever the umask is.
	return os.Chmod(path, 0o755)
}

// pinGoDirectories puts the locations of Go's caches and settings into the environment. They follow from HOME by
// default, so a test that builds in a Shell would otherwise download and compile everything again.
func pinGoDirectories() error {
	names := []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"}
	output, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		return fmt.Errorf("go env: %w", err)
	}
	values := strings.Split(string(output), "\n")
	for i, name := range names {
		if err := os.Setenv(name, values[i]); err != nil {
			return err
		}
	}
	return nil
}

// environmentWithHome returns this process's environment with another home directory.
func environmentWithHome(home string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(startupVariables, name)
	})
	return append(env, "HOME="+home)
}
