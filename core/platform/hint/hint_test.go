package hint

import (
	"strings"
	"testing"
)

func TestOnlyACloseNameIsSuggested(t *testing.T) {
	known := strings.Fields("size swap mem nodes walltime soft_walltime node_score node_filter high")
	for word, want := range map[string]string{
		"waltime": "walltime", "WallTime": "walltime", "walltmie": "walltime", "wall": "walltime",
		"hihg": "high", "node": "nodes", "mme": "mem", "node-score": "node_score",
		"time": "", "wd": "", "queuejob": "", "model": "", "node_": "nodes", "": "",
		strings.Repeat("x", 1000): "",
	} {
		if got := Nearest(word, known); got != want {
			t.Errorf("for %.20q: got %q, want %q", word, got, want)
		}
	}
}

func TestChoices(t *testing.T) {
	for _, c := range []struct{ word, known, want string }{
		{"gpu", "", ""},
		{"gpu", "batch", "; the only one is batch"},
		{"gpu", "batch long short", "; the queues are batch, long and short"},
		{"bacth", "batch long short", "; did you mean batch?"},
		{"gpu", "a b c d e f g h i j k l m n o", "; the queues are a, b, c, d, e, f, g, h, i, j, k, l and 3 more"},
	} {
		if got := Choices(c.word, "queues", strings.Fields(c.known)); got != c.want {
			t.Errorf("for %s among %s: got %q, want %q", c.word, c.known, got, c.want)
		}
	}
}
