package migrate

import (
	"fmt"

	"purser/core/dialect/pbstext"
)

// rejectFile records that the current file cannot be used at all, which makes NewPlan fail.
func (p *planner) rejectFile(err error) {
	p.fileErrors = append(p.fileErrors, fmt.Errorf("%s: %w", p.current.Place(), err))
}

// fail makes the current setting unsupported, because its value is wrong or cannot be used.
//
// The old scheduler's settings depend on each other, so a bad one may already have affected the plan. It is
// therefore added to badSettings, and readSettings starts again without it.
func (p *planner) fail(err error) {
	if p.schedSetting == (Source{}) {
		p.skip(err)
		p.lastFailed = p.current
		return
	}
	if _, known := p.badSettings[p.schedSetting]; !known {
		p.badSettings[p.schedSetting] = err
	}
}

// skip lists the current setting as unsupported because of a mistake in it.
func (p *planner) skip(err error) { p.unsupported("Skipped until you correct it: %v", err) }

func (p *planner) failf(format string, args ...any) { p.fail(fmt.Errorf(format, args...)) }

// skipIfBad reports whether an earlier round of planning found a setting to be bad. If so, it lists the setting as
// unsupported.
func (p *planner) skipIfBad(setting Source) bool {
	err, isMistake := p.badSettings[setting]
	if isMistake {
		p.current = setting
		p.skip(err)
	}
	return isMistake
}

// unreadable lists a line that cannot be parsed as unsupported. Nobody can tell what the line did, so it counts as
// a restriction.
func (p *planner) unreadable(line pbstext.Line, err error) {
	const longest = 200
	text := fmt.Sprintf("%.*s", longest, line.Text)
	p.current = Source{File: p.current.File, Line: line.Number, Setting: text, restricts: true}
	p.skip(err)
	if p.firstUnreadable[p.current.File] == nil {
		p.firstUnreadable[p.current.File] = fmt.Errorf("%s: %w", p.current.Place(), err)
	}
}

// rejectIfUnreadable rejects the current file if it has only unreadable lines, because it must be some other kind
// of file.
func (p *planner) rejectIfUnreadable(settingsRead int) {
	if err := p.firstUnreadable[p.current.File]; err != nil && settingsRead == 0 {
		p.fileErrors = append(p.fileErrors, err)
	}
}
