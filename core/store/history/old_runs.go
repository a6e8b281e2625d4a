package history

import (
	"database/sql"
	"math"
	"strings"

	"purser/core/model"
	"purser/core/platform/json"
)

// oldRun is a row of runs from before those had a project, a price and nodes.
type oldRun struct {
	ended      model.Time
	id         model.JobID
	attempt    int
	final      bool
	measured   bool
	wallMillis int64
	cores      float64
	// job is nil if the history no longer has the job, or does not have it yet.
	job *oldJob
}

// oldJob is the part of a job's record that its old runs need. Decoding whole records would delay the head's start.
type oldJob struct {
	Spec struct {
		Project string `json:"project"`
	} `json:"spec"`
	Trace         []model.TraceEntry    `json:"trace"`
	Outcome       *model.Outcome        `json:"outcome"`
	Runs          int                   `json:"runs"`
	Started       model.Time            `json:"started"`
	NodeResources []model.NodeResources `json:"shares"`
}

// completeOldRuns gives every run the default price, and the project and the nodes that its job's record has.
func completeOldRuns(tx *sql.Tx) error {
	update, err := tx.Prepare(`UPDATE runs SET project = ?, price = ?, nodes = ?
		WHERE ended = ? AND seq = ? AND member = ? AND attempt = ?`)
	if err != nil {
		return err
	}
	defer update.Close()
	last := oldRun{ended: math.MinInt64}
	for {
		runs, err := oldRunsAfter(tx, last)
		if err != nil || len(runs) == 0 {
			return err
		}
		for _, run := range runs {
			nodes, err := encodeShares(run.shares())
			if err != nil {
				return err
			}
			_, err = update.Exec(run.project(), int64(run.price()), nodes,
				int64(run.ended), run.id.Seq, run.id.Index, run.attempt)
			if err != nil {
				return err
			}
		}
		last = runs[len(runs)-1]
	}
}

// oldRunsAfter returns some of the runs that follow one, in the order of the table's key.
func oldRunsAfter(tx *sql.Tx, last oldRun) (runs []oldRun, err error) {
	const query = `
		SELECT r.ended, r.seq, r.member, r.attempt, r.final, r.cpu IS NOT NULL, r.wall, r.cores, j.record
		FROM runs r LEFT JOIN jobs j ON j.seq = r.seq AND j.member = r.member
		WHERE (r.ended, r.seq, r.member, r.attempt) > (?, ?, ?, ?)
		ORDER BY r.ended, r.seq, r.member, r.attempt LIMIT 2000`
	rows, err := tx.Query(query, int64(last.ended), last.id.Seq, last.id.Index, last.attempt)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var run oldRun
		var record sql.RawBytes
		err := rows.Scan(&run.ended, &run.id.Seq, &run.id.Index, &run.attempt, &run.final, &run.measured,
			&run.wallMillis, &run.cores, &record)
		if err != nil {
			return nil, err
		}
		// A damaged record must not keep the head from starting. Its runs count as those of a job that has expired.
		if job := new(oldJob); json.Unmarshal(record, job) == nil {
			run.job = job
		}
		runs = append(runs, run)
	}
	return runs, rows.Err()
}

func (r oldRun) project() string {
	if r.job == nil {
		return ""
	}
	return r.job.Spec.Project
}

// price returns the default price. As in Job.PriceOfRun, a run that was lost or that never got to its script is free.
func (r oldRun) price() model.Credits {
	// Nothing records why a run was requeued, but one that was preempted or rerun has been measured.
	isFree := !r.final && !r.measured
	if r.final && r.job != nil && r.job.Outcome != nil {
		cause := r.job.Outcome.Cause
		isFree = cause == model.Lost || cause == model.Postponed || cause == model.NodeFault
	}
	if isFree {
		return 0
	}
	return model.CreditsOf(r.cores).Over(r.wallMillis)
}

// shares returns the run's nodes. Of a run that was requeued, the job's trace has only their names, so they count
// equally.
func (r oldRun) shares() (shares []model.NodeShare) {
	if r.job == nil {
		return nil
	}
	if r.final && r.attempt == r.job.Runs {
		run := model.RunState{Started: r.job.Started, NodeResources: r.job.NodeResources}
		return sharesOfRun(&model.Job{RunState: run}, r.wallMillis)
	}
	var list string
	for _, step := range r.job.Trace {
		if nodes, isStart := strings.CutPrefix(step.Text, "started on "); isStart {
			list = nodes
		} else if step.At == r.ended && strings.HasPrefix(step.Text, "requeued: ") {
			names, _ := model.ExpandNames(list) // A list that cannot be read leaves the nodes unknown.
			for _, name := range names {
				shares = append(shares, model.NodeShare{Node: name})
			}
			return shares
		} else {
			list = ""
		}
	}
	return nil
}
