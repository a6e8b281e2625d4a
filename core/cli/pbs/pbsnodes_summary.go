package pbs

import (
	"cmp"
	"fmt"
	"strings"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/resource"
)

// column is one of pbsnodes -S. A negative width aligns to the left, and the last has none.
type column struct {
	key   string
	width int
	kind  model.FieldType
	items []string
}

func textColumn(key string, width int, text string) column {
	return column{key, width, model.TextField, []string{cmp.Or(text, "--")}}
}

func countColumn[N int | int64](key string, width int, n N) column {
	return column{key, width, model.NumberField, []string{decimal(int64(n))}}
}

// roundSize is to the nearest whole unit.
func roundSize(bytes int64) string {
	unit := 1
	for bytes>>(10*unit) >= 1024 {
		unit++
	}
	return decimal((bytes+1<<(10*unit-1))>>(10*unit)) + "kmgtpe"[unit-1:unit] + "b"
}

const hardwareHeader = `vnode           state           OS       hardware host            queue        mem     ncpus   nmics   ngpus  comment
--------------- --------------- -------- -------- --------------- ---------- -------- ------- ------- ------- ---------
`

func hardwareColumns(n *model.NodeStatus) []column {
	has, host := n.Capacity(), strings.Split(n.Name, ".")[0]
	return []column{textColumn("State", -15, n.State(model.OpenPBS)), textColumn("OS", -8, n.Available.Get("OS").Text), textColumn("hardware", -8, n.Available.Get("hardware").Text),
		textColumn("host", -15, host), textColumn("queue", -10, n.Queue), textColumn("Memory", 8, roundSize(has.Mem)),
		countColumn("ncpus", 7, has.Cores), countColumn("nmics", 7, has.Get("nmics")), countColumn("ngpus", 7, has.GPUs), textColumn("comment", 0, n.Note)}
}

const loadHeader = `                                                        mem       ncpus   nmics   ngpus
vnode           state           njobs   run   susp      f/t        f/t     f/t     f/t   jobs
--------------- --------------- ------ ----- ------ ------------ ------- ------- ------- -------
`

func loadColumns(n *model.NodeStatus) []column {
	jobs, suspended := column{key: "jobs", kind: model.ListField, items: []string{}}, 0
	for _, job := range n.LiveJobs() {
		jobs.items, suspended = append(jobs.items, job.ID.On(n.Server)), suspended+pick(job.Lent, 1, 0)
	}
	freeOfTotal := func(name string, width int, format func(int64) string) column {
		total := n.Capacity().Get(name)
		return textColumn(name+" f/t", width, format(max(total-n.Taken.Get(name).Amount, 0))+"/"+format(total))
	}
	return []column{textColumn("State", -15, n.State(model.OpenPBS)),
		countColumn("Total Jobs", 6, len(jobs.items)), countColumn("Running Jobs", 5, len(jobs.items)-suspended), countColumn("Suspended Jobs", 6, suspended),
		freeOfTotal(resource.Mem, 12, roundSize), freeOfTotal(resource.Cores, 7, decimal), freeOfTotal("nmics", 7, decimal), freeOfTotal(resource.GPUs, 7, decimal), jobs}
}

func summaryFields(columns []column) (fields []model.Field) {
	for _, c := range columns {
		fields = append(fields, model.Field{Name: c.key, Type: c.kind, Items: c.items, Raw: c.items})
	}
	return fields
}

// summaryRow cuts text to its column, unless whole is set.
func summaryRow(n *model.NodeStatus, columns []column, whole bool) string {
	row := fmt.Sprintf("%-15s", n.Name)
	for _, c := range columns {
		text := console.Printable(strings.Join(c.items, ","))
		if c.kind == model.ListField {
			text = cmp.Or(strings.ReplaceAll(text, "."+n.Server, ""), "--")
		} else if c.width < 0 && !whole {
			text = fmt.Sprintf("%.*s", -c.width, text)
		}
		row += fmt.Sprintf(" %*s", c.width, text)
	}
	return row
}
