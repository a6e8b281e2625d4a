package api

import "purser/core/model"

// Explanation says what keeps a job from starting, and what would change that.
type Explanation struct {
	// Obstacles lists the reasons for which the job waits. It is empty for a job that does not wait.
	Obstacles []model.Reason `json:"obstacles"`
	// Rejections says which nodes cannot take the job, and why.
	Rejections []model.Rejection `json:"rejections,omitempty"`
	// Blockers lists the jobs and reservations that have what the job needs.
	Blockers []model.Blocker `json:"in_the_way,omitempty"`
	QueueRank
	// Ahead is the number of waiting jobs that the scheduler considers before this one.
	Ahead int `json:"ahead"`
	// Suggestions lists changes with which the job would start now.
	Suggestions []model.Suggestion `json:"suggestions,omitempty"`
	// Quote is the job's price. It is left out if the job does not wait, or its queue is not known yet.
	Quote *Quote `json:"quote,omitempty"`
}

// NewExplanation converts the scheduler's explanation.
func NewExplanation(e model.Explanation) Explanation {
	return Explanation{
		Obstacles:   e.Obstacles,
		Rejections:  e.Rejections,
		Blockers:    e.Blockers,
		QueueRank:   *NewQueueRank(&e.QueueRank),
		Ahead:       e.Ahead,
		Suggestions: e.Suggestions,
		Quote:       newQuote(e.Quote),
	}
}

// QueueRank is a waiting job's priority, position and estimated start.
type QueueRank struct {
	Priority model.Priority `json:"priority"`
	Estimate Estimate       `json:"estimate"`
	// Position orders the job among those of equal priority.
	Position QueuePosition `json:"place"`
	// EffectivePosition is the position that the scheduler goes by. It is later than the job's own if the owner's other
	// jobs have gone first.
	EffectivePosition QueuePosition `json:"turn,omitzero"`
	// OwnerPriority is the priority from qsub -p, at a site where that only orders the owner's own jobs.
	OwnerPriority int `json:"own_order,omitempty"`
	// EligibleSeconds is the job's eligible time. It is set only if the server has eligible_time_enable.
	EligibleSeconds *int64 `json:"eligible_time,omitempty"`
	// Capped names the factors of the priority that have reached their caps.
	Capped []string `json:"capped,omitempty"`
}

// QueuePosition orders jobs of equal priority. qorder exchanges the positions of two jobs.
type QueuePosition struct {
	// Since is when the job first could have started. It is left out until then.
	Since model.Time `json:"since,omitempty"`
	Seq   int64      `json:"seq"`
}

// Estimate is when and where a job should start if every job runs for its whole walltime.
type Estimate struct {
	// Start is left out if it cannot be estimated. Unknown then says why.
	Start   model.Time        `json:"start,omitempty"`
	Unknown string            `json:"unknown,omitempty"`
	Nodes   []NodeReservation `json:"nodes,omitempty"`
	// Reserved means that no job behind this one may delay it.
	Reserved bool `json:"reserved,omitempty"`
}

// NewQueueRank converts the scheduler's rank, which may be nil.
func NewQueueRank(r *model.QueueRank) *QueueRank {
	if r == nil {
		return nil
	}
	return &QueueRank{
		Priority: r.Priority,
		Estimate: Estimate{
			Start:    r.Estimate.Start,
			Unknown:  r.Estimate.Unknown,
			Nodes:    NewNodeReservations(r.Estimate.Nodes),
			Reserved: r.Estimate.Reserved,
		},
		Position:          QueuePosition(r.Position),
		EffectivePosition: QueuePosition(r.EffectivePosition),
		OwnerPriority:     r.OwnerPriority,
		EligibleSeconds:   r.EligibleSeconds,
		Capped:            r.Capped,
	}
}

// Compare puts first the job that the scheduler considers first.
func (r *QueueRank) Compare(other *QueueRank) int {
	order := func(r *QueueRank) *model.QueueRank {
		return &model.QueueRank{
			Priority:          r.Priority,
			Position:          model.QueuePosition(r.Position),
			EffectivePosition: model.QueuePosition(r.EffectivePosition),
			OwnerPriority:     r.OwnerPriority,
		}
	}
	return order(r).Compare(order(other))
}

// WhyRequest is the body of POST /v1/why. It has either a job or a submission.
type WhyRequest struct {
	Job        *model.JobRef `json:"job,omitempty"`
	Submission *Submission   `json:"submission,omitempty"`
	// NoSuggestions skips the search for suggestions, which can take seconds on a large cluster.
	NoSuggestions bool `json:"no_suggestions,omitempty"`
}

// WhyResponse is the response to POST /v1/why.
type WhyResponse struct {
	Now model.Time `json:"now"`
	// Job is left out if the request was about a submission.
	Job *JobStatus `json:"job,omitempty"`
	Explanation
}

// Why explains why a job waits, or why a submission would.
func (c *Client) Why(request WhyRequest) (WhyResponse, error) {
	return post[WhyResponse](c, "why", request)
}
