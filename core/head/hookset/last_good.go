package hookset

import (
	"os"
	"path/filepath"

	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/system"
)

// lastGood is the stored copy of the last hooks that loaded.
type lastGood struct {
	Format int `json:"format"`
	model.HookSet
}

const lastGoodFormat = 1

func (l *Loader) lastGoodPath() string { return filepath.Join(l.Config.Get().HeadDir(), "hooks.json") }

func (l *Loader) readLastGood() (_ model.HookSet, found bool) {
	text, err := os.ReadFile(l.lastGoodPath())
	if err != nil {
		return model.HookSet{}, false
	}
	var last lastGood
	err = json.Unmarshal(text, &last)
	return last.HookSet, err == nil && last.Format == lastGoodFormat
}

func (l *Loader) writeLastGood(files model.HookSet) error {
	text, err := json.Marshal(lastGood{Format: lastGoodFormat, HookSet: files})
	if err != nil {
		return err
	}
	return system.WriteFile(l.lastGoodPath(), text)
}
