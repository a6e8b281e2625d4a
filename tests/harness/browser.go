package harness

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
)

// Keys that have no character, as WebDriver has them.
const (
	Tab   = "\ue004"
	Enter = "\ue007"
	Right = "\ue014"
)

// Browser is a headless Chromium with a new profile, driven through chromedriver.
type Browser struct {
	T       testing.TB
	session string
}

// NewBrowser accepts any certificate, and can look up no name but localhost.
func NewBrowser(t testing.TB) *Browser {
	t.Helper()
	dir, driver := TempDir(t), exec.Command("chromedriver", "--port=0")
	driver.Env, driver.SysProcAttr = append(os.Environ(), "HOME="+dir, "TMPDIR="+dir), &syscall.SysProcAttr{Setpgid: true}
	output, err := driver.StdoutPipe()
	Check(t, err)
	Check(t, driver.Start())
	t.Cleanup(func() { _, _ = syscall.Kill(-driver.Process.Pid, syscall.SIGKILL), driver.Wait() })
	b := &Browser{T: t}
	for lines := bufio.NewScanner(output); b.session == "" && lines.Scan(); {
		if match := regexp.MustCompile(`successfully on port (\d+)`).FindStringSubmatch(lines.Text()); match != nil {
			b.session = "http://127.0.0.1:" + match[1] + "/session"
		}
	}
	var made struct{ SessionID string }
	b.call("", json.RawMessage(`{"capabilities": {"alwaysMatch": {"acceptInsecureCerts": true, "goog:loggingPrefs": {"browser": "SEVERE"}, "goog:chromeOptions": {"args": [
		"--headless", "--no-sandbox", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--disable-component-update", "--no-proxy-server", "--window-size=1360,1040",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"]}}}}`), &made)
	b.session += "/" + made.SessionID
	t.Cleanup(func() { _ = b.try(http.MethodDelete, "", nil, nil) })
	return b
}

func (b *Browser) try(method, path string, body, answer any) error {
	text, err := json.Marshal(body)
	Check(b.T, err)
	request, err := http.NewRequest(method, b.session+path, bytes.NewReader(text))
	Check(b.T, err)
	response, err := (&http.Client{Timeout: Patience}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %.300s", path, text, refusal)
	}
	return json.NewDecoder(response.Body).Decode(&struct{ Value any }{answer})
}

func (b *Browser) call(path string, body, answer any) {
	b.T.Helper()
	Check(b.T, b.try(http.MethodPost, path, body, answer))
}

// Open goes to an address.
func (b *Browser) Open(url string) {
	b.T.Helper()
	b.call("/url", map[string]string{"url": url}, nil)
}

// Evaluate gives the value of an expression, or of its promise, as text.
func (b *Browser) Evaluate(expression string) (value string) {
	b.T.Helper()
	b.call("/execute/sync", map[string]any{"script": "return (async () => String(await (" + expression + ")))()", "args": []string{}}, &value)
	return value
}

// Until waits for an expression to match a pattern.
func (b *Browser) Until(expression, pattern string) {
	b.T.Helper()
	var value string
	if !Poll(func() bool { value = b.Evaluate(expression); return matches(pattern, value) }) {
		b.T.Fatalf("%s does not match %q:\n%s\n%q", expression, pattern, value, b.Errors())
	}
}

// See waits for the page's text to match a pattern.
func (b *Browser) See(pattern string) {
	b.T.Helper()
	b.Until("document.body.innerText", pattern)
}

// Click waits for a link or a button with some text, and looks only in a dialog if one is open.
func (b *Browser) Click(text string) {
	b.T.Helper()
	var err error
	path := "//*[self::a or self::button][normalize-space()='" + text + "'][ancestor::dialog or not(//dialog)]"
	if !Poll(func() bool {
		var element map[string]string
		err = b.try(http.MethodPost, "/element", map[string]string{"using": "xpath", "value": path}, &element)
		for _, id := range element {
			err = b.try(http.MethodPost, "/element/"+id+"/click", struct{}{}, nil)
		}
		return err == nil
	}) {
		b.T.Fatalf("%v\n%s", err, b.Evaluate("document.body.innerText"))
	}
}

// Press types keys, wherever the focus is.
func (b *Browser) Press(keys string) {
	b.T.Helper()
	var strokes []map[string]string
	for _, key := range keys {
		strokes = append(strokes, map[string]string{"type": "keyDown", "value": string(key)}, map[string]string{"type": "keyUp", "value": string(key)})
	}
	b.call("/actions", map[string]any{"actions": []any{map[string]any{"type": "key", "id": "keyboard", "actions": strokes}}}, nil)
}

// Errors is what the console has shown since the last call.
func (b *Browser) Errors() (messages []string) {
	b.T.Helper()
	var entries []struct{ Message string }
	b.call("/se/log", map[string]string{"type": "browser"}, &entries)
	for _, entry := range entries {
		messages = append(messages, entry.Message)
	}
	return messages
}

// Screenshot writes a PNG file.
func (b *Browser) Screenshot(path string) {
	b.T.Helper()
	var picture []byte
	Check(b.T, b.try(http.MethodGet, "/screenshot", struct{}{}, &picture))
	Check(b.T, os.WriteFile(path, picture, 0o644))
}
