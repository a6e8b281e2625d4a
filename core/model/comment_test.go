package model

import (
	"testing"

	"purser/core/platform/json"
)

func TestACommentIsStoredAsFactsAndWordedOnRequest(t *testing.T) {
	comment := Comment{Kind: CommentDeleted, Subject: "ann", Text: "wrong input"}.WithRemark("n1: epilogue failed")
	const sentence = "Job deleted at request of ann: wrong input; n1: epilogue failed"
	if got := comment.String(); got != sentence {
		t.Errorf("got %q, want %q", got, sentence)
	}
	text, err := json.Marshal(comment)
	const want = `{"kind":"deleted","subject":"ann","text":"wrong input","remarks":"n1: epilogue failed"}`
	if err != nil || string(text) != want {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestAnOperatorsNoteIsNeverTakenForAHold(t *testing.T) {
	text, err := json.Marshal(NoteComment("Held: ask the help desk"))
	if err != nil {
		t.Fatal(err)
	}
	var read Comment
	if err := json.Unmarshal(text, &read); err != nil || read.Kind != CommentNote {
		t.Errorf("got %+v, %v", read, err)
	}
}

func TestASentenceOfFormat2KeepsItsWordsAndGetsItsKind(t *testing.T) {
	for sentence, kind := range map[string]CommentKind{
		"":                              "",
		"Held: over quota":              CommentHeld,
		"Postponed: no licence":         CommentPostponed,
		"Job deleted at request of ann": CommentDeleted,
		"Job deleted at request of ann; n1: no space": CommentDeleted,
		"Job deleted at request of ann: a: b; c":      CommentDeleted,
		"Requeued: n1: the node was lost":             "",
	} {
		var read Comment
		err := json.Unmarshal([]byte(`"`+sentence+`"`), &read)
		if err != nil || read.Kind != kind || read.String() != sentence {
			t.Errorf("%q gave %+v, %v", sentence, read, err)
		}
	}
}
