package cli

import (
	"slices"
	"strings"
	"testing"

	"purser/core/cli/admin"
)

func TestEveryHelpFitsATerminalAndExplainsItsOptions(t *testing.T) {
	own := admin.Commands()
	for _, command := range append(linkedCommands(), own...) {
		for line := range strings.SplitSeq(command.Help(), "\n") {
			if len(line) > 80 {
				t.Errorf("%s: this line is longer than 80 columns: %s", command.Name, line)
			}
		}
		isBreak := func(r rune) bool { return strings.ContainsRune(" \n[]|,", r) }
		explained := strings.FieldsFunc(command.Options, isBreak)
		for _, word := range strings.FieldsFunc(command.Usage, isBreak) {
			if strings.HasPrefix(word, "-") && word != "--" && !slices.Contains(explained, word) {
				t.Errorf("%s: the help does not explain %s", command.Name, word)
			}
		}
	}
}
