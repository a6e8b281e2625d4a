package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"purser/tests/harness"
)

// RunInSandboxes runs each section of a page in a sandbox of its own. It leaves out the sections that need hosts.
func RunInSandboxes(t *testing.T, root string, page Page) {
	shipped, err := filepath.Abs(filepath.Join(root, "etc"))
	harness.Check(t, err)
	for _, section := range page.Sections {
		if section.Hosts {
			continue
		}
		t.Run(page.Path+":"+strconv.Itoa(section.Line), func(t *testing.T) {
			t.Parallel()
			s := startSandbox(t, page.Path, section.Options, shipped)
			for _, step := range section.Steps {
				s.run(step)
			}
		})
	}
}

// sandbox is a cluster on which the examples of one section run.
type sandbox struct {
	*harness.Sandbox
	session Session
	user    string
}

// startSandbox starts a sandbox whose /etc/purser has the example policies, as the package's does.
func startSandbox(t *testing.T, page, options, shipped string) sandbox {
	t.Helper()
	shell := harness.NewShell(t)
	shell.Dir = shell.Run(`echo "$HOME"`)
	shell.Write("sleep.sh", "sleep 600\n")
	scratch := harness.TempDir(t)
	shell.Write(filepath.Join(scratch, "etc", "purser.toml"), harness.NoLoginShell)
	box := shell.Sandbox("--etc " + filepath.Join(scratch, "etc") + " " + options)
	box.Run(`cp -R --no-preserve=mode '` + shipped + `/policies' '` + shipped + `/types' "$PURSER_SANDBOX/etc"`)
	box.Run(`mkdir -p "$PURSER_SANDBOX/etc/hooks" && chmod -R go-w "$PURSER_SANDBOX/etc"`)
	return sandbox{
		Sandbox: box,
		session: Session{Shell: box.Shell, Page: page, State: filepath.Join(scratch, "state")},
		user:    box.Run("id -un"),
	}
}

var exampleUser = regexp.MustCompile(`\balice\b`)

// localise replaces the manual's paths and its user with those of the sandbox.
func (s sandbox) localise(text string) string {
	text = strings.ReplaceAll(text, "/etc/purser", s.Root+"/etc")
	text = strings.ReplaceAll(text, "/home/alice", s.Dir)
	return exampleUser.ReplaceAllLiteralString(text, s.user)
}

func (s sandbox) run(step Step) {
	s.T.Helper()
	switch {
	case step.File == "/etc/purser/purser.toml":
		s.configure(step)
	case strings.HasPrefix(step.File, "/etc/purser/hooks/"):
		s.writeAndAwait(step, "hooks loaded", func() {})
	case step.File != "":
		// A relative name is in the directory that the example has changed to.
		dir := strings.TrimSpace(s.session.Run(Step{Line: step.Line, Command: "pwd", Want: []string{"..."}}))
		shell := s.Shell
		shell.Dir = dir
		shell.Write(s.localise(step.File), s.localise(step.Text))
	default:
		step.Command = s.localise(step.Command)
		s.session.Run(step)
	}
}

// configure replaces purser.toml. Jobs go on starting without a login shell, unless the example says otherwise.
func (s sandbox) configure(step Step) {
	s.T.Helper()
	switch {
	case strings.Contains(step.Text, "login_shell"):
	case strings.Contains(step.Text, "[agent]\n"):
		step.Text = strings.Replace(step.Text, "[agent]\n", harness.NoLoginShell, 1)
	default:
		step.Text += harness.NoLoginShell
	}
	s.writeAndAwait(step, "configuration reloaded", func() { s.Signal("head", syscall.SIGHUP) })
}

// writeAndAwait replaces a file under /etc/purser and calls notify. It then waits until the head has logged a message
// once more than before.
func (s sandbox) writeAndAwait(step Step, message string, notify func()) {
	s.T.Helper()
	var log []byte
	count := func() int {
		var err error
		log, err = os.ReadFile(filepath.Join(s.Root, "head.log"))
		harness.Check(s.T, err)
		return strings.Count(string(log), message)
	}
	before := count()
	path := s.localise(step.File)
	hidden := filepath.Join(filepath.Dir(path), ".new")
	s.Write(hidden, s.localise(step.Text))
	harness.Check(s.T, os.Rename(hidden, path))
	notify()
	if !harness.Poll(func() bool { return count() > before }) {
		s.T.Fatalf("%s:%d: the head did not load %s", s.session.Page, step.Line, step.File)
	}
}
