package pbstext

import (
	"cmp"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

// setExtensions applies the value of -W x=, which carries the requests that Maui and Moab understand and TORQUE
// does not.
func (q *Qsub) setExtensions(list string) error {
	q.Extension = strings.TrimPrefix(q.Extension+";"+list, ";")
	for item := range strings.SplitSeq(list, ";") {
		// Moab accepts = as well as a colon after the name.
		item = strings.TrimSpace(item)
		end := strings.IndexAny(item+":", ":=")
		name := strings.ToLower(item[:end])
		value := item[min(end+1, len(item)):]
		if err := q.setExtension(name, value); err != nil {
			return err
		}
	}
	return nil
}

// setExtension applies one Maui or Moab request. The name must be in lower case.
func (q *Qsub) setExtension(name, value string) error {
	set := func(name, value string) {
		q.Resources = withPair(q.Resources, Pair{Name: name, Value: value, Line: q.line}, q.FirstWins)
	}
	items := func(separators string) []string {
		return strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(separators, r) })
	}
	flag, reservation, _ := strings.Cut(value, ":")
	switch {
	case value == "":
		return Usagef("illegal -W x value %q: write NAME:VALUE", name)
	case name == resource.AccessPolicy, name == resource.QoS, name == resource.Partition:
		set(name, value)
	case name == resource.HostList:
		set(name, strings.Join(items("+,:"), "+"))
	case name == "advres":
		q.Reservation = value
		q.remember("advres", value)
	case name == "flags" && strings.EqualFold(flag, "advres") && reservation != "":
		q.Reservation = reservation
		q.remember("advres", reservation)
	case name == "gres":
		for _, item := range items("%,") {
			end := strings.IndexAny(item+"@", "@+:")
			name := item[:end]
			count := cmp.Or(item[min(end+1, len(item)):], "1")
			if name == "gpu" || name == resource.TorqueGPUs {
				name = resource.GPUs
			}
			set(name, count)
		}
	default:
		return model.Errorf(
			model.Unsupported,
			"-W x=%s is not supported; Purser takes NACCESSPOLICY, HOSTLIST, GRES, ADVRES, QOS and PARTITION",
			strings.ToUpper(name),
		)
	}
	return nil
}
