package state

import "purser/core/model"

// Batch adds several jobs. If one of them is refused, none is added.
type Batch []BatchItem

func (c *Batch) apply(s *State, result *Result) (err error) {
	result.Batch, err = s.submitAll(*c)
	return err
}

// BatchItem is one job of a batch.
type BatchItem struct {
	Submit *Submit `json:"submit"`
	Txn    Txn     `json:"txn,omitzero"`
}

// InBatch prefixes an error with the index of the job in a batch that it is about.
func InBatch(index int, err error) error {
	refusal := model.AsError(err)
	return model.Errorf(refusal.Code, "jobs[%d]: %s", index, refusal.Message)
}

// submitAll adds every job of a batch, or none.
func (s *State) submitAll(batch []BatchItem) ([]model.JobID, error) {
	before := s.Clone()
	ids := make([]model.JobID, len(batch))
	s.batchDelta = new(usageDelta)
	for i, job := range batch {
		id, err := s.submitBatchItem(job)
		if err != nil {
			// Roll back the jobs that have been added. A clone has no interned specs.
			before.specs = s.specs
			*s = *before
			return nil, InBatch(i, err)
		}
		ids[i] = *id
	}
	s.flushBatchDelta()
	s.batchDelta = nil
	return ids, nil
}

// submitBatchItem adds one job of a batch, with what its hooks wrote.
func (s *State) submitBatchItem(job BatchItem) (*model.JobID, error) {
	if err := s.checkTxn(job.Txn); err != nil {
		return nil, err
	}
	id, err := s.submit(job.Submit)
	if err != nil {
		return nil, err
	}
	s.applyTxn(job.Txn)
	return id, nil
}
