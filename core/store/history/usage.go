package history

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"purser/core/model"
)

// sumOfRuns is a format that takes what to group by, a condition, and the table. It multiplies in floating point,
// because the products would overflow as integers. A sum of prices is still exact up to nine billion credits.
const sumOfRuns = `
SELECT %[1]s, sum(final), sum(failed), count(*) - sum(final),
	total(waited * final) / 1e3, max(waited * final) / 1e3,
	total(1e-3 * wall * cores), total(1e-3 * wall * gpus), 0,
	total(cpu) / 1e3, total(iif(cpu IS NULL, 0, 1e-3 * wall * cores)),
	total(iif(mem_asked > 0, 1e-3 * wall * mem, 0)), total(iif(mem IS NULL, 0, 1e-3 * wall * mem_asked)),
	total(price) / 1e6
FROM %[3]s WHERE %[2]s GROUP BY +%[1]s`

// listOfWindows is a format like sumOfRuns, with the same columns.
const listOfWindows = `
SELECT %[1]s, 0, 0, 0, 0, 0, unused_core_ms / 1e3, unused_gpu_ms / 1e3, unused_core_ms / 1e3, 0, 0, 0, 0, price / 1e6
FROM windows WHERE %[2]s`

const millisPerDay = 86_400_000

// groupColumns has the column for each grouping that is not by time.
var groupColumns = map[model.Grouping]string{
	model.PerUser:    "owner",
	model.PerGroup:   "grp",
	model.PerAccount: "account",
	model.PerQueue:   "queue",
	model.PerProject: "project",
	model.PerNode:    "nodes",
}

// UsageQuery says what a report covers, and how it is divided into rows.
type UsageQuery struct {
	By     model.Grouping
	Period model.Window
	// Owner, if set, is the only user who counts.
	Owner string
	// Offsets is the time zone of days and months, in order. The first also holds before its time.
	Offsets []model.UTCOffset
}

// Usage sums up the runs, the imported runs and the reservation windows that ended in a period. The rows are sorted by
// name. The total counts each job once, even if it is in the rows of several nodes.
func (h *History) Usage(q UsageQuery) (rows []model.UsageTotals, total model.UsageTotals, err error) {
	byName := map[string]model.UsageTotals{}
	addToRow := func(part model.UsageTotals) { byName[part.Name] = part.Plus(byName[part.Name]) }
	add := func(group model.UsageTotals) error {
		total = total.Plus(group)
		if q.By != model.PerNode {
			addToRow(group)
			return nil
		}
		shares, err := decodeShares(group.Name)
		divideAmongNodes(group, shares, addToRow)
		return err
	}
	column, hasColumn := groupColumns[q.By]
	switch {
	case hasColumn:
		err = h.visitGroups(column, q.Period, q.Owner, add)
	case q.By.IsByTime():
		err = h.visitDays(q, add)
	default:
		err = model.Errorf(model.BadValue,
			"%q is not one of user, group, account, queue, project, node, month and day", q.By)
	}
	names := slices.Sorted(maps.Keys(byName))
	if q.By == model.PerNode {
		slices.SortStableFunc(names, model.CompareNames)
	}
	for _, name := range names {
		rows = append(rows, byName[name])
	}
	return rows, total, err
}

// visitDays calls visit with the sums of each day, under the name of the day or of its month. It makes one query for
// each span of time in which the clocks did not change.
func (h *History) visitDays(q UsageQuery, visit func(model.UsageTotals) error) error {
	layout := time.DateOnly
	if q.By == model.PerMonth {
		layout = "2006-01"
	}
	for i, offset := range q.Offsets {
		span := q.Period
		if i > 0 {
			span.Start = max(span.Start, offset.From)
		}
		if i+1 < len(q.Offsets) {
			span.End = min(span.End, q.Offsets[i+1].From)
		}
		dayNumber := fmt.Sprintf("((ended + %d) / %d)", offset.Seconds*1000, millisPerDay)
		err := h.visitGroups(dayNumber, span, q.Owner, func(group model.UsageTotals) error {
			day, err := strconv.ParseInt(group.Name, 10, 64)
			if err != nil {
				return err
			}
			group.Name = time.UnixMilli(day * millisPerDay).UTC().Format(layout)
			return visit(group)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// visitGroups calls visit with sums that are named by the value of an SQL expression. A name may come several times.
func (h *History) visitGroups(
	expression string, period model.Window, owner string, visit func(model.UsageTotals) error,
) error {
	condition := `ended >= ?1 AND ended < ?2 AND owner = ?3`
	if owner == "" {
		// The last part is always true. It is there because the query must use every argument.
		condition = `ended >= ?1 AND ended < ?2 AND ?3 = ''`
	}
	query := fmt.Sprintf(sumOfRuns, expression, condition, "runs") +
		" UNION ALL " + fmt.Sprintf(sumOfRuns, expression, condition, "imported_runs") +
		" UNION ALL " + fmt.Sprintf(listOfWindows, expression, condition)
	rows, err := h.db.Query(query, period.Start, period.End, owner)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var t model.UsageTotals
		err := rows.Scan(&t.Name, &t.Jobs, &t.Failed, &t.Requeues, &t.Waited, &t.LongestWait, &t.CoreTime, &t.GPUTime,
			&t.UnusedTime, &t.CPUUsed, &t.CPUGranted, &t.MemUsed, &t.MemGranted, &t.Price)
		if err != nil {
			return err
		}
		if err := visit(t); err != nil {
			return err
		}
	}
	return rows.Err()
}
