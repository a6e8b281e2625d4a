package migrate

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"iter"

	"purser/core/api"
	"purser/core/platform/json"
)

// maxBatchBytes is about the most JSON in one batch, so that no command of an import takes long to apply.
const maxBatchBytes = 256 << 10

// RunBatches holds the old system's runs until they are sent to the head. There may be millions, so it compresses them.
type RunBatches struct {
	// Count is the number of runs.
	Count int

	// sealed has the full batches. Each is the compressed JSON of its runs, one to a line.
	sealed [][]byte
	// open is the JSON of the batch that is being filled, and openRuns is the number of its runs.
	open       []byte
	openRuns   int
	compressor *flate.Writer
}

func (b *RunBatches) add(run *api.ImportedRun) error {
	text, err := json.Marshal(run)
	if err != nil {
		return err
	}
	b.open = append(append(b.open, text...), '\n')
	b.openRuns++
	b.Count++
	if b.openRuns < api.MaxImportedRuns && len(b.open) < maxBatchBytes {
		return nil
	}
	return b.seal()
}

// seal compresses the open batch, and begins another.
func (b *RunBatches) seal() error {
	if b.compressor == nil {
		b.compressor, _ = flate.NewWriter(nil, flate.BestSpeed) // Only a bad level is an error.
	}
	var packed bytes.Buffer
	b.compressor.Reset(&packed)
	_, err := b.compressor.Write(b.open)
	if err := errors.Join(err, b.compressor.Close()); err != nil {
		return err
	}
	b.sealed = append(b.sealed, bytes.Clone(packed.Bytes()))
	b.open = b.open[:0]
	b.openRuns = 0
	return nil
}

// Requests iterates over the requests that import the runs.
func (b *RunBatches) Requests() iter.Seq2[api.ImportRuns, error] {
	return func(yield func(api.ImportRuns, error) bool) {
		for _, packed := range b.sealed {
			if !yield(decodeRuns(flate.NewReader(bytes.NewReader(packed)))) {
				return
			}
		}
		if b.openRuns > 0 {
			yield(decodeRuns(bytes.NewReader(b.open)))
		}
	}
}

func decodeRuns(in io.Reader) (request api.ImportRuns, err error) {
	text, err := io.ReadAll(in)
	if err != nil {
		return request, err
	}
	for line := range bytes.Lines(text) {
		var run api.ImportedRun
		if err := json.Unmarshal(line, &run); err != nil {
			return request, err
		}
		request.Runs = append(request.Runs, run)
	}
	return request, nil
}
