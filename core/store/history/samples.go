package history

import (
	"database/sql"

	"purser/core/model"
	"purser/core/platform/json"
)

// SampleSeconds is how long samples are kept.
const SampleSeconds = 30 * 86400

// AddSample stores a sample, in place of any with the same time.
func (h *History) AddSample(sample model.Sample) error {
	// The fair shares are stored apart, so that Samples need read only the last of each step.
	shares, err := json.Marshal(sample.Shares)
	if err != nil {
		return err
	}
	sample.Shares = nil
	text, err := json.Marshal(sample)
	if err != nil {
		return err
	}
	_, err = h.db.Exec(`INSERT OR REPLACE INTO samples VALUES (?, ?, ?)`, sample.At, string(text), string(shares))
	return err
}

// Samples returns the samples since a time, merged into one for each step of time that has any.
func (h *History) Samples(since, step model.Time) ([]model.Sample, error) {
	const query = `SELECT sample, iif(at = max(at) OVER (PARTITION BY at / ?2), shares, 'null')
		FROM samples WHERE at >= ?1 ORDER BY at`
	rows, err := h.db.Query(query, since, step)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var samples []model.Sample
	for rows.Next() {
		var text, shares sql.RawBytes
		if err := rows.Scan(&text, &shares); err != nil {
			return nil, err
		}
		var sample model.Sample
		if err := json.Unmarshal(text, &sample); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(shares, &sample.Shares); err != nil {
			return nil, err
		}
		samples = AppendSample(samples, sample, step)
	}
	return samples, rows.Err()
}

// AppendSample appends a sample, or merges it into the last one if the two lie in the same step of time.
func AppendSample(samples []model.Sample, sample model.Sample, step model.Time) []model.Sample {
	sample.At -= sample.At % step
	last := len(samples) - 1
	if last >= 0 && samples[last].At >= sample.At {
		samples[last] = samples[last].Plus(sample)
		return samples
	}
	return append(samples, sample)
}
