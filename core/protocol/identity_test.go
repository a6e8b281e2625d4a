package protocol

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"purser/core/model"
)

func TestAnIdentityKeepsItsKeyAndItsMembership(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "node")
	first, err := OpenIdentity(dir)
	check(t, err)
	if first.Joined() || !first.Expires().IsZero() {
		t.Error("a new identity claims to have joined")
	}
	// The key is on disk before Save is called, so that a join can be repeated.
	second, err := OpenIdentity(dir)
	check(t, err)
	if !first.key.Equal(second.key) {
		t.Fatal("the key was made again")
	}

	enrolment, err := second.Enrolment("node01")
	check(t, err)
	second.Certificate, err = newAuthority(t).Issue("node01", enrolment.PublicKey, time.Hour)
	check(t, err)
	check(t, second.Save())
	third, err := OpenIdentity(dir)
	check(t, err)
	if left := time.Until(third.Expires()); !third.Joined() || left <= 0 || left > time.Hour {
		t.Errorf("Joined is %v, and the certificate has %v left", third.Joined(), left)
	}
}

func TestBadFilesAreRefusedWithTheirPath(t *testing.T) {
	for text, want := range map[string]string{`{"version":2}`: "version 2, and this release reads 1", `{"vers`: "EOF"} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, IdentityFile), []byte(text), 0o600))
		check(t, os.WriteFile(filepath.Join(dir, memberFile), []byte(text), 0o600))
		_, identityErr := OpenIdentity(dir)
		_, memberErr := ReadMember(dir)
		for _, err := range []error{identityErr, memberErr} {
			checkError(t, err, dir)
			checkError(t, err, want)
		}
	}
}

func TestAMemberIsEmptyUntilItIsSaved(t *testing.T) {
	dir := t.TempDir()
	member, err := ReadMember(dir)
	if err != nil || member.ID != "" {
		t.Fatalf("an empty directory gave %+v, %v", member, err)
	}
	list := MemberList{Revision: 3, Heads: model.Heads{{ID: "one", Name: "head", Address: "127.0.0.1:15100"}}}
	want := Member{Version: memberVersion, ID: "one", Epoch: 2, MemberList: list}
	check(t, want.Save(dir))
	got, err := ReadMember(dir)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestTheOrderOfAHostsAddresses(t *testing.T) {
	id := Identity{Membership: Membership{Head: "b:1,c:1", Heads: []string{"a:1", "b:1"}}}
	if got := id.Addresses(); !slices.Equal(got, []string{"a:1", "b:1", "c:1"}) {
		t.Errorf("a node has %v", got)
	}
	id.OnHead = true
	id.Head = "127.0.0.1:1"
	if got := id.Addresses(); !slices.Equal(got, []string{"127.0.0.1:1", "a:1", "b:1"}) {
		t.Errorf("a head's own agent has %v", got)
	}
}
