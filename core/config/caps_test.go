package config

import (
	"strings"
	"testing"
)

func TestBadCapsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"wiat = 5":     "scheduler.caps.wiat",
		"hook = 5":     "a key of [scheduler.weights]",
		"wait = 0":     "above 0",
		"service = -1": "above 0",
		"size = nan":   "above 0",
	} {
		if _, err := ReadScheduler("[scheduler.caps]\n" + text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestEveryWeightCanHaveACap(t *testing.T) {
	policy := DefaultScheduler()
	for _, setting := range policy.Settings() {
		if setting.Key[1] != "weights" {
			continue
		}
		if _, err := ReadScheduler("[scheduler.caps]\n" + setting.Key[2] + " = 1"); err != nil {
			t.Error(err)
		}
	}
}
