package pbstext

import (
	"cmp"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

func (q *Qsub) setAttributes(list string) error {
	pieces, err := splitCommas(list)
	if err != nil {
		return err
	}
	for len(pieces) > 0 {
		name, value, _ := strings.Cut(pieces[0], "=")
		for pieces = pieces[1:]; len(pieces) > 0 && !strings.Contains(pieces[0], "="); pieces = pieces[1:] {
			value += "," + pieces[0]
		}
		if err := q.setAttribute(name, unquote(value)); err != nil {
			return err
		}
	}
	return nil
}

func (q *Qsub) setAttribute(name, value string) (err error) {
	switch name {
	case "depend":
		// To drop an earlier list would let the job start too soon.
		var more Dependencies
		more, err = parseDependencies(value)
		q.Depends, q.Awaits = append(q.Depends, more.Depends...), cmp.Or(more.Awaits, q.Awaits)
	case "group_list":
		q.Group, _, _ = strings.Cut(value, "@")
	case "umask":
		umask, bad := strconv.ParseUint(value, 8, 9)
		if q.Umask = new(int(umask)); bad != nil {
			err = Usagef("illegal -W umask value %q: write an octal number such as 022", value)
		}
	case "block":
		if q.Block, err = resource.ParseBool(value); err != nil {
			err = Usagef("illegal -W block value: %v", err)
		}
	case "stagein":
		q.StageIn, err = addStages(q.StageIn, value)
	case "stageout":
		q.StageOut, err = addStages(q.StageOut, value)
	case "x":
		err = q.setExtensions(value)
	case "sandbox":
		if q.PrivateDir = strings.EqualFold(value, "private"); !q.PrivateDir && !strings.EqualFold(value, "home") {
			err = Usagef("illegal -W sandbox value %q: write PRIVATE or HOME", value)
		}
	case "max_run_subjobs":
		limit, bad := strconv.ParseUint(value, 10, 31)
		if q.SlotLimit = new(int(limit)); bad != nil {
			err = Usagef("illegal -W max_run_subjobs value %q: write a number", value)
		}
	default:
		err = model.Errorf(model.UnknownAttribute, "-W %s: no such attribute; the nearest is %s", name,
			resource.Nearest(name, []string{"depend", "group_list", "umask", "block", "stagein", "stageout", "sandbox", "max_run_subjobs"}))
	}
	return err
}

func addStages(stages []model.Stage, list string) ([]model.Stage, error) {
	for item := range strings.SplitSeq(list, ",") {
		local, rest, _ := strings.Cut(strings.TrimSpace(item), "@")
		host, remote, whole := strings.Cut(rest, ":")
		if !whole {
			return nil, Usagef("illegal -W staging value %q: write LOCAL@HOST:REMOTE", item)
		}
		stages = append(stages, model.Stage{Local: local, Host: host, Remote: remote})
	}
	return stages, nil
}
