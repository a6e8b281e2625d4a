package api

import (
	"io"
	"net/http"

	// It takes milliseconds to get ready, which only a list pays back.
	"github.com/goccy/go-json"
)

// Jobs returns a whole list, with its End, or an error. In a lean list, jobs may share a Detail.
func (c *Client) Jobs(query JobQuery) (lines []JobLine, err error) {
	method, path, body := http.MethodGet, "jobs?"+query.encode(), []byte(nil)
	if len(path) > maxQuery {
		method, path, body = http.MethodPost, "jobs/list", []byte(query.encode())
	}
	err = c.call(method, path, body, func(r io.Reader) error {
		d := json.NewDecoder(r)
		for lines = nil; ; {
			var line JobLine
			if err := d.Decode(&line); err != nil {
				return err
			}
			if line.SameDetail && line.Job != nil && len(lines) > 0 && lines[len(lines)-1].Job != nil {
				line.Job.Detail = lines[len(lines)-1].Job.Detail
			}
			if lines = append(lines, line); line.End {
				return nil
			}
		}
	})
	return lines, err
}
