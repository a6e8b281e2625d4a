package config

import (
	"log/slog"
	"os"
	"testing"

	"github.com/BurntSushi/toml"

	"purser/core/model"
)

func TestLiveKeepsItsPointerUntilSomethingInForceChanges(t *testing.T) {
	path := File(t.TempDir())
	live, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	reload := func(text string) *Config {
		t.Helper()
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := live.ReadFiles(); err != nil {
			t.Fatal(err)
		}
		err := live.SetPolicy(&model.SitePolicy{Dialect: model.OpenPBS, Scheduler: "scheduler.backfill_depth = 4"})
		if err != nil {
			t.Fatal(err)
		}
		live.Apply(slog.New(slog.DiscardHandler))
		return live.Get()
	}
	first := reload("")
	if reload("dialect = 'cplant'\nscheduler.backfill_depth = 9") != first {
		t.Error("the files' own policy made a new version")
	}
	last := reload("limits.hook_time = 7")
	if last.Limits.HookTime != 7 || last.Dialect != model.OpenPBS || last.Scheduler.BackfillDepth != 4 {
		t.Errorf("got %+v", last)
	}
}

func TestLiveParsesOnlyFilesThatHaveChanged(t *testing.T) {
	path := File(t.TempDir())
	live, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	var last *Config
	for i, text := range []string{"limits.hook_time = 7", "limits.hook_time = 7", "limits.hook_time = 8"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		read, err := live.ReadFiles()
		if err != nil || (read == last) != (i == 1) {
			t.Errorf("reading %d gives %p after %p: %v", i, read, last, err)
		}
		last = read
	}
}

// The heads share [scheduler] as its text, so a key that is left out when it is empty must have no other default.
func TestTextKeepsAnEmptyValueOfEveryKey(t *testing.T) {
	var empty Scheduler
	read := schedulerFile{DefaultScheduler()}
	if _, err := toml.Decode(empty.Text(), &read); err != nil || read.Scheduler.Text() != empty.Text() {
		t.Errorf("got %v and\n%s\nfrom\n%s", err, read.Scheduler.Text(), empty.Text())
	}
}
