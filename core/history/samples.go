package history

import (
	"database/sql"
	"errors"

	"github.com/goccy/go-json"

	"purser/core/model"
)

const samplesSchema = `CREATE TABLE samples (at INTEGER PRIMARY KEY, sample TEXT NOT NULL, shares TEXT NOT NULL);`

// SampleSeconds is how long samples are kept.
const SampleSeconds = 30 * 86400

// AddSample replaces one of the same time.
func (h *History) AddSample(sample model.Sample) error {
	shares, sharesErr := json.Marshal(sample.Shares)
	sample.Shares = nil
	text, err := json.Marshal(sample)
	if err = errors.Join(err, sharesErr); err == nil {
		_, err = h.db.Exec(`INSERT OR REPLACE INTO samples VALUES (?, ?, ?)`, sample.At, string(text), string(shares))
	}
	return err
}

// Samples joins those since a time into one for each step that has any.
func (h *History) Samples(since, step model.Time) (samples []model.Sample, err error) {
	rows, err := h.db.Query(`SELECT sample, iif(at = max(at) OVER (PARTITION BY at / ?2), shares, 'null') FROM samples WHERE at >= ?1 ORDER BY at`, since, step)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var text, shares sql.RawBytes
		var sample model.Sample
		if err := errors.Join(rows.Scan(&text, &shares), json.Unmarshal(text, &sample), json.Unmarshal(shares, &sample.Shares)); err != nil {
			return nil, err
		}
		samples = AppendSample(samples, sample, step)
	}
	return samples, rows.Err()
}

// AppendSample joins a sample to the last if they lie in the same step.
func AppendSample(samples []model.Sample, sample model.Sample, step model.Time) []model.Sample {
	sample.At -= sample.At % step
	if last := len(samples) - 1; last >= 0 && samples[last].At >= sample.At {
		samples[last] = samples[last].Plus(sample)
		return samples
	}
	return append(samples, sample)
}
