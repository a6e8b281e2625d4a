package api_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"purser/core/api"
	"purser/core/model"
)

// useTemporarySocket points PURSER_SOCKET into a directory that does not exist yet, and returns the socket's path.
func useTemporarySocket(t *testing.T) string {
	socket := filepath.Join(t.TempDir(), "run", "purser.sock")
	t.Setenv("PURSER_SOCKET", socket)
	t.Setenv("PURSER_DIALECT", "")
	t.Setenv("PURSER_TIMEOUT", "")
	return socket
}

func clientFromEnvironment(t *testing.T) *api.Client {
	t.Helper()
	client, err := api.NewClient()
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func publish(t *testing.T, publisher *api.SitePublisher, dialect model.Dialect, defaults string) {
	t.Helper()
	if err := publisher.Publish(dialect, defaults); err != nil {
		t.Fatal(err)
	}
}

// expectSite checks what a new command learns about the site. No daemon is listening.
func expectSite(t *testing.T, dialect model.Dialect, defaults string) {
	t.Helper()
	client := clientFromEnvironment(t)
	if client.Dialect() != dialect || client.SiteDialect() != dialect || client.QsubDefaults() != defaults {
		t.Errorf("a command sees the dialects %q and %q and the defaults %q, want %q and %q",
			client.Dialect(), client.SiteDialect(), client.QsubDefaults(), dialect, defaults)
	}
}

func TestCommandsSeeWhatTheDaemonLastPublished(t *testing.T) {
	useTemporarySocket(t)
	expectSite(t, model.Torque, "")
	var publisher api.SitePublisher
	publish(t, &publisher, model.OpenPBS, "-m n")
	expectSite(t, model.OpenPBS, "-m n")
	publish(t, &publisher, model.OpenPBS, "-j oe")
	expectSite(t, model.OpenPBS, "-j oe")
	publish(t, &publisher, model.Cplant, "")
	expectSite(t, model.Cplant, "")
}

func TestARestartedDaemonReplacesWhatWasLeftBehind(t *testing.T) {
	socket := useTemporarySocket(t)
	publish(t, new(api.SitePublisher), model.OpenPBS, "-m n")
	// A crash between making the new link and renaming it leaves this.
	if err := os.Symlink("cplant", socket+".dialect.new"); err != nil {
		t.Fatal(err)
	}
	publish(t, new(api.SitePublisher), model.Torque, "")
	expectSite(t, model.Torque, "")
}

func TestUsersCanReadTheDefaultsWhateverTheDaemonsUmask(t *testing.T) {
	socket := useTemporarySocket(t)
	defer syscall.Umask(syscall.Umask(0o077))
	publish(t, new(api.SitePublisher), model.Torque, "-m n")
	for file, want := range map[string]os.FileMode{socket + ".defaults": 0o644, filepath.Dir(socket): 0o755} {
		info, err := os.Stat(file)
		if err != nil {
			t.Fatal(err)
		}
		if info.Mode().Perm() != want {
			t.Errorf("%s has the mode %v, want %v", file, info.Mode().Perm(), want)
		}
	}
}

func TestAFailureToPublishIsReportedOnce(t *testing.T) {
	socket := useTemporarySocket(t)
	// A file stands where the socket's directory should be.
	if err := os.WriteFile(filepath.Dir(socket), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var publisher api.SitePublisher
	if err := publisher.Publish(model.Torque, ""); err == nil {
		t.Error("the first call reported no failure")
	}
	if err := publisher.Publish(model.Torque, ""); err != nil {
		t.Errorf("the second call reported %v", err)
	}
}

func TestACommandMaySpeakAnotherDialectThanTheSite(t *testing.T) {
	tests := []struct {
		site, environment, set, want model.Dialect
	}{
		{site: model.Torque, environment: model.OpenPBS, want: model.OpenPBS},
		{site: model.Torque, set: model.OpenPBS, want: model.OpenPBS},
		{site: model.OpenPBS, set: model.Torque, want: model.Torque},
		{site: model.Torque, environment: model.OpenPBS, set: model.Torque, want: model.Torque},
		// Cplant is a kind of TORQUE, and keeps its own layouts.
		{site: model.Cplant, set: model.Torque, want: model.Cplant},
	}
	for _, test := range tests {
		useTemporarySocket(t)
		publish(t, new(api.SitePublisher), test.site, "")
		t.Setenv("PURSER_DIALECT", string(test.environment))
		client := clientFromEnvironment(t)
		if test.set != "" {
			client.SetDialect(test.set)
		}
		if client.Dialect() != test.want || client.SiteDialect() != test.site {
			t.Errorf("%+v: the command has %q and the site %q", test, client.Dialect(), client.SiteDialect())
		}
	}
}
