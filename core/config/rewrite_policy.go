package config

import (
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"purser/core/model"
)

// RewritePolicy edits the text of a purser.toml so that it has a policy's dialect and [scheduler] table. Lines that
// conflict with those become comments, and all others stay. The text may have a bad key or value in those two parts.
func RewritePolicy(text string, dialect model.Dialect, wanted *Scheduler) (string, error) {
	old := Config{Dialect: model.Torque, Scheduler: DefaultScheduler()}
	if err := old.decode(text); err != nil {
		if repaired, isValid := replacePolicy(text, dialect, wanted); isValid {
			return repaired, nil
		}
		return "", err
	}
	if old.Dialect != dialect {
		text = replaceDialect(text, dialect)
	}
	if edited, err := Rewrite(text, wanted); err == nil {
		return edited, nil
	}
	return replaceScheduler(text, wanted), nil
}

// replacePolicy replaces the dialect and all of [scheduler], whatever they have. It tells whether the result is valid.
func replacePolicy(text string, dialect model.Dialect, wanted *Scheduler) (_ string, isValid bool) {
	// After an error of syntax, there is no telling which table a line is in.
	if _, err := toml.Decode(text, &struct{}{}); err != nil {
		return "", false
	}
	text = replaceScheduler(replaceDialect(text, dialect), wanted)
	_, err := ReadScheduler(text)
	return text, err == nil
}

// editClauses replaces the clauses of valid TOML with what edit returns. edit is told how the file ends its lines.
func editClauses(text string, edit func(parts []clause, newline string) []clause) string {
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	body := strings.TrimPrefix(text, "\ufeff")
	byteOrderMark := text[:len(text)-len(body)]
	if body != "" && !strings.HasSuffix(body, "\n") {
		body += newline
	}
	return byteOrderMark + joinClauses(edit(splitClauses(body), newline))
}

// replaceDialect sets the dialect where the file has set it, or else on its first line.
func replaceDialect(text string, dialect model.Dialect) string {
	return editClauses(text, func(parts []clause, newline string) []clause {
		line := clause{text: "dialect = " + strconv.Quote(string(dialect)) + newline}
		i := slices.IndexFunc(parts, func(c clause) bool { return slices.Equal(c.key, toml.Key{"dialect"}) })
		if i >= 0 {
			parts[i] = parts[i].asComment()
		}
		return slices.Insert(parts, i+1, line)
	})
}

// replaceScheduler turns all of [scheduler] into comments, and appends the wanted table. That works for any layout.
func replaceScheduler(text string, wanted *Scheduler) string {
	return editClauses(text, func(parts []clause, newline string) []clause {
		for i, c := range parts {
			if within(c.key, toml.Key{"scheduler"}) {
				parts[i] = c.asComment()
			}
		}
		return append(parts, clause{text: strings.ReplaceAll("\n"+wanted.Text(), "\n", newline)})
	})
}
