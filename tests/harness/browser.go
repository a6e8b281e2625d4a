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

// capabilities is the body of the request that starts a WebDriver session.
const capabilities = `{"capabilities": {"alwaysMatch": {
	"acceptInsecureCerts": true,
	"goog:loggingPrefs": {"browser": "SEVERE"},
	"goog:chromeOptions": {"args": [
		"--headless", "--no-sandbox", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage",
		"--disable-component-update", "--no-proxy-server", "--window-size=1360,1040",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
	]}
}}}`

// Browser is a headless Chromium with a new profile, driven through chromedriver.
type Browser struct {
	T       testing.TB
	session string
}

// NewBrowser starts a browser that accepts any certificate, and can look up no name but localhost.
func NewBrowser(t testing.TB) *Browser {
	t.Helper()
	dir := TempDir(t)
	driver := exec.Command("chromedriver", "--port=0")
	driver.Env = append(environmentWithHome(dir), "TMPDIR="+dir)
	driver.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, err := driver.StdoutPipe()
	Check(t, err)
	Check(t, driver.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-driver.Process.Pid, syscall.SIGKILL)
		_ = driver.Wait()
	})
	b := &Browser{T: t}
	for lines := bufio.NewScanner(output); b.session == "" && lines.Scan(); {
		if match := regexp.MustCompile(`successfully on port (\d+)`).FindStringSubmatch(lines.Text()); match != nil {
			b.session = "http://127.0.0.1:" + match[1] + "/session"
		}
	}
	var made struct{ SessionID string }
	b.call("", json.RawMessage(capabilities), &made)
	b.session += "/" + made.SessionID
	t.Cleanup(func() { _ = b.try(http.MethodDelete, "", nil, nil) })
	return b
}

// try sends one WebDriver command, and decodes its value into answer.
func (b *Browser) try(method, path string, body, answer any) error {
	text, err := json.Marshal(body)
	Check(b.T, err)
	request, err := http.NewRequest(method, b.session+path, bytes.NewReader(text))
	Check(b.T, err)
	response, err := (&http.Client{Timeout: Timeout}).Do(request)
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

// Evaluate returns the value of a JavaScript expression as text. It waits for a promise.
func (b *Browser) Evaluate(expression string) (value string) {
	b.T.Helper()
	script := "return (async () => String(await (" + expression + ")))()"
	b.call("/execute/sync", map[string]any{"script": script, "args": []string{}}, &value)
	return value
}

// Until waits for the value of a JavaScript expression to match a pattern.
func (b *Browser) Until(expression, pattern string) {
	b.T.Helper()
	var value string
	matched := Poll(func() bool {
		value = b.Evaluate(expression)
		return matches(pattern, value)
	})
	if !matched {
		b.T.Fatalf("%s does not match %q:\n%s\n%q", expression, pattern, value, b.Errors())
	}
}

// See waits for the page's text to match a pattern.
func (b *Browser) See(pattern string) {
	b.T.Helper()
	b.Until("document.body.innerText", pattern)
}

// Click waits for a link or a button with the text, and clicks it. If a dialog is open, it looks only there.
func (b *Browser) Click(text string) {
	b.T.Helper()
	var err error
	path := "//*[self::a or self::button][normalize-space()='" + text + "'][ancestor::dialog or not(//dialog)]"
	clicked := Poll(func() bool {
		var element map[string]string
		err = b.try(http.MethodPost, "/element", map[string]string{"using": "xpath", "value": path}, &element)
		for _, id := range element {
			err = b.try(http.MethodPost, "/element/"+id+"/click", struct{}{}, nil)
		}
		return err == nil
	})
	if !clicked {
		b.T.Fatalf("%v\n%s", err, b.Evaluate("document.body.innerText"))
	}
}

// Press types keys, wherever the focus is.
func (b *Browser) Press(keys string) {
	b.T.Helper()
	var strokes []map[string]string
	for _, key := range keys {
		down := map[string]string{"type": "keyDown", "value": string(key)}
		up := map[string]string{"type": "keyUp", "value": string(key)}
		strokes = append(strokes, down, up)
	}
	keyboard := map[string]any{"type": "key", "id": "keyboard", "actions": strokes}
	b.call("/actions", map[string]any{"actions": []any{keyboard}}, nil)
}

// Errors returns the errors that the console has shown since the last call.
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
