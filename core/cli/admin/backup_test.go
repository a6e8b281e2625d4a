package admin

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"purser/core/api"
	"purser/core/platform/system"
)

// cutOffHead returns a client of a head that hangs up after it has sent the start of a backup.
func cutOffHead(t *testing.T, start string) *api.Client {
	t.Helper()
	client := &api.Client{Socket: filepath.Join(t.TempDir(), "socket")}
	listener, err := system.Listen(client.Socket, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	handle := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/backup" {
			_, _ = w.Write([]byte("{}"))
			return
		}
		if start != "" {
			_, _ = w.Write([]byte(start))
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(handle)}}
	server.Start()
	t.Cleanup(server.Close)
	return client
}

func TestBackupThatIsCutOffSaysSoAndKeepsNoFile(t *testing.T) {
	for _, start := range []string{"", "\x1f\x8b\x08"} {
		dir := t.TempDir()
		_, err := downloadBackup(cutOffHead(t, start), filepath.Join(dir, "backup"))
		const want = "the head went away before the backup was complete; no file was kept"
		if err == nil || err.Error() != want {
			t.Errorf("after %q: got %v, want %s", start, err, want)
		}
		if files, _ := os.ReadDir(dir); len(files) > 0 {
			t.Errorf("after %q: %v is left", start, files)
		}
	}
}

func TestBackupThatIsCutOffLeavesTheEarlierFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "backup")
	if err := os.WriteFile(path, []byte("earlier"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := downloadBackup(cutOffHead(t, "\x1f\x8b\x08"), path)
	want := "the head went away before the backup was complete; no new file was kept, and " + path + " is unchanged"
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	if text, _ := os.ReadFile(path); string(text) != "earlier" {
		t.Errorf("the earlier file has %q", text)
	}
}
