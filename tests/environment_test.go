package tests

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"purser/tests/harness"
)

// describeSelf is a script that writes its umask, directory, limits and environment to the file that its argument
// names. It is for bash, which drops no variable.
const describeSelf = `#!/bin/bash
{ umask; pwd -P; ulimit -Sa; ulimit -Ha; tr '\0\n' '\n ' </proc/$$/environ | sort; } >"$1.part"
mv "$1.part" "$1"
`

// mayDiffer names the variables that tell one job or one task from another, and those that shells keep for themselves.
const mayDiffer = `PBS_JOBID PBS_JOBNAME PBS_JOBCOOKIE PBS_JOBFS TMPDIR PBS_NODEFILE PBS_GPUFILE PURSER_ACCESS
	OMPI_MCA_orte_default_hostfile ENVIRONMENT PBS_ENVIRONMENT PBS_TASKNUM PBS_NODENUM PBS_VNODENUM HOSTNAME
	_ SHLVL OLDPWD TERM`

// readDescription waits for a file from describeSelf, and returns its lines without those that may differ.
func readDescription(c *harness.Sandbox, name string) []string {
	c.T.Helper()
	c.Until("ls", "^"+name+"$")
	lines := strings.Split(strings.ReplaceAll(c.Run("cat "+name), "/node02/", "/node01/"), "\n")
	return slices.DeleteFunc(lines, func(line string) bool {
		variable, _, _ := strings.Cut(line, "=")
		// PURSER_PROVIDED has a digest of each provided value, and some of those name the node's own directory.
		return slices.Contains(strings.Fields(mayDiffer), variable) || variable == "PURSER_PROVIDED"
	})
}

// onlyIn returns the lines of these that others lacks.
func onlyIn(these, others []string) []string {
	return slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(others, line) })
}

func TestEveryWayOfStartingGivesOneEnvironment(t *testing.T) {
	t.Parallel()
	for _, dialect := range []string{"torque", "openpbs"} {
		for _, login := range []bool{false, true} {
			t.Run(fmt.Sprint(dialect, "/login=", login), func(t *testing.T) {
				t.Parallel()
				compareWaysOfStarting(t, dialect, login)
			})
		}
	}
}

// compareWaysOfStarting checks that a command, an interactive job and each kind of task get what a script gets.
func compareWaysOfStarting(t *testing.T, dialect string, login bool) {
	c := harness.Start(t, "--nodes 2 --dialect "+dialect, fmt.Sprintf("[agent]\nlogin_shell = %t\n", login))
	// This shell has a built-in profile, so that /etc/profile has no say. Like Debian's, it sets PATH afresh.
	shell := c.Dir + "/shell"
	profile := ""
	if login {
		profile = "export PATH=/usr/bin:/bin FROM_PROFILE=yes; umask 027; ulimit -Sn 333"
	}
	c.Write("shell", "#!/bin/bash\n"+profile+"\nexec /bin/bash --norc \"$@\"\n")
	c.Write("describe", describeSelf)
	c.Write("script", `#!/bin/bash
./describe by-script
pbsdsh -n 0 ./describe by-pbsdsh
pbsdsh -n 1 ./describe by-pbsdsh-elsewhere
pbs_tmrsh node02 ./describe by-tmrsh
pbs_rsh node02 ./describe by-rsh
`)
	// Only bash passes on an exported function, such as module, and a name with a dot.
	c.Write("submit", `#!/bin/bash
module() { echo loaded; }
export -f module
definition=$(env -0 | grep -z ^BASH_FUNC_module | tr -d '\0')
exec env -i PATH="$PATH" PURSER_SOCKET="$PURSER_SOCKET" odd.name=1 "$definition" \
	qsub -V -S `+shell+` -d . -l select=1:ncpus=2:mpiprocs=1:host=node01+1:ncpus=2:mpiprocs=1:host=node02 \
	-l walltime=1:00:00,file=1gb "$@"
`)
	c.Run("./submit -W block=true script")
	c.Run("./submit -W block=true -- ./describe by-command")
	c.Run("./submit -I -- ./describe by-interactive-command")
	terminal := c.Terminal("./submit -I")
	terminal.See("ready")
	terminal.Type("./describe by-interactive-shell; exit\n")
	terminal.Exits(0)

	script := readDescription(c, "by-script")
	wanted := []string{"odd.name=1", "OMP_NUM_THREADS=2", "BASH_FUNC_module", "PATH=" + c.Root + "/bin:"}
	if login {
		wanted = append(wanted, "FROM_PROFILE=yes", "0027")
	}
	for _, start := range wanted {
		if !slices.ContainsFunc(script, func(line string) bool { return strings.HasPrefix(line, start) }) {
			t.Errorf("the script lacks %s", start)
		}
	}
	const ways = "command interactive-command interactive-shell pbsdsh pbsdsh-elsewhere tmrsh rsh"
	for way := range strings.FieldsSeq(ways) {
		seen := readDescription(c, "by-"+way)
		lacks := onlyIn(script, seen)
		adds := onlyIn(seen, script)
		if len(lacks)+len(adds) > 0 {
			t.Errorf("compared with a script, %s lacks %q and adds %q", way, lacks, adds)
		}
	}
}

// However a job is started, job_path is first on PATH after each real shell has read its login profile.
func TestEveryShellFindsTheJobPathAfterItsProfile(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", "")
	// In a home directory without this file, an interactive zsh asks questions.
	c.Run(`touch "$HOME/.zshrc"`)
	user := c.Shell
	if os.Geteuid() == 0 {
		user = c.As("daemon")
	}
	for _, name := range []string{"sh", "bash", "zsh", "tcsh"} {
		shell, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		qsub := "qsub -d . -S " + shell
		user.Run(qsub + " -W block=true -o " + name + " -- printenv PATH")
		path := user.Run("tail -n 1 " + name)
		if !strings.HasPrefix(path, c.Root+"/bin:") {
			t.Errorf("%s gives a script the PATH %s", name, path)
		}
		user.Expect(qsub+" -I -- printenv PATH", 0, "^"+path+"$")
		terminal := user.Terminal(qsub + " -I")
		terminal.See("ready")
		terminal.Type("printenv PATH >typed-" + name + "; exit\n")
		terminal.Exits(0)
		user.Expect("cat typed-"+name, 0, "^"+path+"$")
	}
}
