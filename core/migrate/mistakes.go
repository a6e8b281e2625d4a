package migrate

import (
	"fmt"

	"purser/core/pbstext"
)

// refuse ends the import, because a whole file cannot be used.
func (p *planner) refuse(err error) {
	p.problems = append(p.problems, fmt.Errorf("%s: %w", p.at.Place(), err))
}

// fail makes the setting in hand unsupported, because its value is wrong or cannot be used.
//
// A scheduler's settings are read in the light of each other, so by now a bad one may have shaped the plan.
// It is recorded as a mistake, and Make plans again without it.
func (p *planner) fail(err error) {
	if p.source == (Spot{}) {
		p.lack("%v", err)
		p.failed = p.at
		return
	}
	if _, known := p.mistakes[p.source]; !known {
		p.mistakes[p.source] = err
	}
}

func (p *planner) failf(format string, args ...any) { p.fail(fmt.Errorf(format, args...)) }

// leaveOut is true of a setting that an earlier round found to be a mistake. It lists that as unsupported.
func (p *planner) leaveOut(setting Spot) bool {
	err, isMistake := p.mistakes[setting]
	if isMistake {
		p.at = setting
		p.lack("%v", err)
	}
	return isMistake
}

// unreadable lists a line that is not of its file's form. Nobody can tell what it did, so it counts as a restriction.
func (p *planner) unreadable(line pbstext.Line, err error) {
	const longest = 200
	text := fmt.Sprintf("%.*s", longest, line.Text)
	p.at = Spot{File: p.at.File, Line: line.Number, Setting: text, restricts: true}
	p.lack("%v", err)
	if p.firstUnreadable[p.at.File] == nil {
		p.firstUnreadable[p.at.File] = fmt.Errorf("%s: %w", p.at.Place(), err)
	}
}

// checkKind refuses the file in hand if it has only unreadable lines. It is then some other kind of file.
func (p *planner) checkKind(settingsRead int) {
	if err := p.firstUnreadable[p.at.File]; err != nil && settingsRead == 0 {
		p.problems = append(p.problems, err)
	}
}
