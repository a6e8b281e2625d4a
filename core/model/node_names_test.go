package model

import (
	"strings"
	"testing"
)

func TestNameRangesAreInNumericOrder(t *testing.T) {
	for names, want := range map[string]string{
		"n10 n11 n12 n7":          "n[7,10-12]",
		"n10 n9 n8":               "n[8-10]",
		"n10 n09 gpu2 gpu1 login": "gpu[1-2],login,n[09-10]",
		"r10n1 r2n2 r2n1":         "r2n[1-2],r10n1",
		"n01 n1 n02 n2":           "n[1-2,01-02]",
	} {
		if got := NameRanges(strings.Fields(names)); got != want {
			t.Errorf("%s gives %s, not %s", names, got, want)
		}
	}
}
