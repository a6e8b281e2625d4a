package config

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func load(t *testing.T, text string) (*Config, error) {
	file := File(t.TempDir())
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(file)
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n[limits]\nscript = 'lots'\n":   "line 3",
		"\ncores = 4\n":                   "line 2: unknown key cores; did you mean agent.cores?",
		"\ufeff[agent]\r\ncores = -1\r\n": "line 2: agent.cores must be",
		"[agent\n":                        "line ",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), "purser.toml: "+want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestShippedFileShowsEveryKey(t *testing.T) {
	shipped, err := os.ReadFile("../../etc/purser.toml")
	if err != nil {
		t.Fatal(err)
	}
	uncommented := regexp.MustCompile(`(?m)^#([a-z\[])`).ReplaceAllString(string(shipped), "$1")
	if _, err := load(t, uncommented); err != nil {
		t.Error(err)
	}
	for _, key := range keysOf(reflect.TypeFor[Config](), "") {
		key = strings.TrimSuffix(key, ".NAME")
		last := key[strings.LastIndexByte(key, '.')+1:]
		if !regexp.MustCompile(`(?m)^#` + last + ` = |^#?\[+` + key + `[].]`).Match(shipped) {
			t.Errorf("%s is not shown", key)
		}
	}
}
