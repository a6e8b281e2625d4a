package pbs

import (
	"cmp"
	"fmt"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/model/resource"
)

// column is a node's value in one column of pbsnodes -S.
type column struct {
	// key names the column in JSON and DSV.
	key string
	// width is negative to align to the left, and 0 for the last column.
	width int
	kind  dialect.FieldType
	items []string
}

func textColumn(key string, width int, text string) column {
	return column{key, width, dialect.TextField, []string{cmp.Or(text, "--")}}
}

func countColumn[N int | int64](key string, width int, n N) column {
	return column{key, width, dialect.NumberField, []string{decimal(int64(n))}}
}

// roundSize formats bytes as the nearest whole number of the largest unit that they reach.
func roundSize(bytes int64) string {
	unit := 1
	for bytes>>(10*unit) >= 1024 {
		unit++
	}
	return decimal((bytes+1<<(10*unit-1))>>(10*unit)) + "kmgtpe"[unit-1:unit] + "b"
}

const hardwareHeader = "" +
	"vnode           state           OS       hardware host            queue      " +
	"  mem     ncpus   nmics   ngpus  comment\n" +
	"--------------- --------------- -------- -------- --------------- ---------- " +
	"-------- ------- ------- ------- ---------\n"

// hardwareColumns returns the columns of -S.
func hardwareColumns(table *dialect.Table, n *api.NodeStatus) []column {
	has := n.Capacity()
	host := strings.Split(n.Name, ".")[0]
	return []column{
		textColumn("State", -15, table.NodeState(n)),
		textColumn("OS", -8, n.Available.Get("OS").Text),
		textColumn("hardware", -8, n.Available.Get("hardware").Text),
		textColumn("host", -15, host),
		textColumn("queue", -10, n.Queue),
		textColumn("Memory", 8, roundSize(has.Mem)),
		countColumn("ncpus", 7, has.Cores),
		countColumn("nmics", 7, has.Get("nmics")),
		countColumn("ngpus", 7, has.GPUs),
		textColumn("comment", 0, n.Note),
	}
}

const loadHeader = `                                                        mem       ncpus   nmics   ngpus
vnode           state           njobs   run   susp      f/t        f/t     f/t     f/t   jobs
--------------- --------------- ------ ----- ------ ------------ ------- ------- ------- -------
`

// loadColumns returns the columns of -S -j, in which f/t means free of total.
func loadColumns(table *dialect.Table, n *api.NodeStatus) []column {
	jobs := column{key: "jobs", kind: dialect.ListField, items: []string{}}
	suspended := 0
	for _, job := range dialect.UnfencedJobs(n) {
		jobs.items = append(jobs.items, job.ID.On(n.Server))
		if job.Lent {
			suspended++
		}
	}
	freeOfTotal := func(name string, width int, format func(int64) string) column {
		total := n.Capacity().Get(name)
		return textColumn(name+" f/t", width, format(max(total-n.Taken.Get(name).Amount, 0))+"/"+format(total))
	}
	return []column{
		textColumn("State", -15, table.NodeState(n)),
		countColumn("Total Jobs", 6, len(jobs.items)),
		countColumn("Running Jobs", 5, len(jobs.items)-suspended),
		countColumn("Suspended Jobs", 6, suspended),
		freeOfTotal(resource.Mem, 12, roundSize),
		freeOfTotal(resource.Cores, 7, decimal),
		freeOfTotal("nmics", 7, decimal),
		freeOfTotal(resource.GPUs, 7, decimal),
		jobs,
	}
}

func summaryFields(columns []column) (fields []dialect.Field) {
	for _, c := range columns {
		fields = append(fields, dialect.Field{Name: c.key, Type: c.kind, Items: c.items, Raw: c.items})
	}
	return fields
}

// summaryRow formats a node's row. It cuts text to the width of its column, unless whole is true.
func summaryRow(n *api.NodeStatus, columns []column, whole bool) string {
	row := fmt.Sprintf("%-15s", n.Name)
	for _, c := range columns {
		text := console.Printable(strings.Join(c.items, ","))
		if c.kind == dialect.ListField {
			text = cmp.Or(strings.ReplaceAll(text, "."+n.Server, ""), "--")
		} else if c.width < 0 && !whole {
			text = fmt.Sprintf("%.*s", -c.width, text)
		}
		row += fmt.Sprintf(" %*s", c.width, text)
	}
	return row
}
