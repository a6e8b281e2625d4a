package system

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/journal"
)

// JournalField returns the field of the journal that a log attribute sets. The name is empty if it sets none.
type JournalField func(slog.Attr) (name, value string)

// NewLog returns a logger that writes to standard error or, if that is the journal, sends it entries with fields.
func NewLog(field JournalField) *slog.Logger {
	isJournal, _ := journal.StderrIsJournalStream()
	if isJournal && journal.Enabled() {
		return slog.New(journalHandler{field: field})
	}
	return slog.New(slog.NewTextHandler(os.Stderr, nil))
}

type journalHandler struct {
	field JournalField
	attrs []slog.Attr
}

func (journalHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}

func (h journalHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return journalHandler{h.field, slices.Concat(h.attrs, attrs)}
}

// WithGroup has nothing to do, because the journal's fields are flat.
func (h journalHandler) WithGroup(string) slog.Handler { return h }

func (h journalHandler) Handle(ctx context.Context, record slog.Record) error {
	record = record.Clone()
	record.AddAttrs(h.attrs...)
	fields := map[string]string{"SYSLOG_IDENTIFIER": "purser"}
	for attr := range record.Attrs {
		if name, value := h.field(attr); name != "" {
			fields[name] = value
		}
	}
	// The text handler quotes users' text, which thus cannot forge a line.
	text := bytes.NewBufferString(record.Message + " ")
	handler := slog.NewTextHandler(text, &slog.HandlerOptions{ReplaceAttr: dropBuiltIn})
	if err := handler.Handle(ctx, record); err != nil {
		return err
	}
	priority := journal.PriInfo
	if record.Level >= slog.LevelError {
		priority = journal.PriErr
	} else if record.Level >= slog.LevelWarn {
		priority = journal.PriWarning
	}
	return journal.Send(strings.TrimSpace(text.String()), priority, fields)
}

func dropBuiltIn(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey || attr.Key == slog.LevelKey || attr.Key == slog.MessageKey {
		return slog.Attr{}
	}
	return attr
}
