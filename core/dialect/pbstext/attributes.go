package pbstext

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/hint"
)

// setAttributes applies the NAME=VALUE list of a -W option.
func (q *Qsub) setAttributes(list string) error {
	pieces, err := splitCommas(list)
	if err != nil {
		return err
	}
	for len(pieces) > 0 {
		name, value, _ := strings.Cut(pieces[0], "=")
		pieces = pieces[1:]
		// A piece without = continues the value before it, which is itself a list.
		for len(pieces) > 0 && !strings.Contains(pieces[0], "=") {
			value += "," + pieces[0]
			pieces = pieces[1:]
		}
		if err := q.setAttribute(name, unquote(value)); err != nil {
			return err
		}
	}
	return nil
}

// attributeNames are the -W attributes that are suggested for a misspelled one.
var attributeNames = []string{
	"depend", "group_list", "umask", "block", "stagein", "stageout", "sandbox", "max_run_subjobs",
}

// setAttribute applies one attribute of a -W option.
func (q *Qsub) setAttribute(name, value string) (err error) {
	q.remember(name, value)
	switch name {
	case "depend":
		// Lists add up, because dropping an earlier one would let the job start too soon.
		var more Dependencies
		more, err = parseDependencies(value)
		q.Depends = append(q.Depends, more.Depends...)
		q.ExpectedParents = cmp.Or(more.ExpectedParents, q.ExpectedParents)
	case "group_list":
		q.Group = firstNameAtHost(value)
	case "umask":
		umask, err := strconv.ParseUint(value, 8, 9)
		if err != nil {
			return Usagef("illegal -W umask value %q: write an octal number such as 022", value)
		}
		q.Umask = new(int(umask))
	case "block":
		q.Block, err = resource.ParseBool(value)
		if err != nil {
			err = Usagef("illegal -W block value: %v", err)
		}
	case "stagein":
		q.StageIn, err = addStages(q.StageIn, value)
	case "stageout":
		q.StageOut, err = addStages(q.StageOut, value)
	case "x":
		err = q.setExtensions(value)
	case "sandbox":
		q.PrivateDir = strings.EqualFold(value, "private")
		if !q.PrivateDir && !strings.EqualFold(value, "home") {
			err = Usagef("illegal -W sandbox value %q: write PRIVATE or HOME", value)
		}
	case "max_run_subjobs":
		limit, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return Usagef("illegal -W max_run_subjobs value %q: write a number", value)
		}
		q.SlotLimit = new(int(limit))
	default:
		advice := hint.DidYouMean(name, attributeNames)
		return model.Errorf(model.UnknownAttribute, "-W %s: no such attribute%s", name, advice)
	}
	return err
}

// firstNameAtHost returns the first item of a list such as ann@node1,ann@node2. The item keeps what follows its @,
// because only the head can tell a host from the domain of a name.
func firstNameAtHost(list string) string {
	if first, _, _ := strings.Cut(list, ","); strings.Contains(first, "@") {
		return first
	}
	return list
}

// addStages parses a list of LOCAL@HOST:REMOTE items and appends them to stages.
func addStages(stages []model.Stage, list string) ([]model.Stage, error) {
	// Either path may have an @, as in /home/ann@ad.example.com/data.
	form := regexp.MustCompile(`(?s)^(.*?)@([^@/:]*):(.*)$`)
	for item := range strings.SplitSeq(list, ",") {
		parts := form.FindStringSubmatch(strings.TrimSpace(item))
		if parts == nil {
			return nil, Usagef("illegal -W staging value %q: write LOCAL@HOST:REMOTE", item)
		}
		stages = append(stages, model.Stage{Local: parts[1], Host: parts[2], Remote: parts[3]})
	}
	return stages, nil
}
