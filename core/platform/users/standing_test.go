package users

import (
	"strings"
	"testing"
	"time"
)

func TestWhichShadowEntriesCloseAnAccount(t *testing.T) {
	day100 := time.Unix(100*24*60*60, 0)
	for entry, want := range map[string]string{
		"ann:$6$a$b:90:0:99999:7:::":   "",
		"ann:!$6$a$b:90:0:99999:7:::":  isLocked,
		"ann:!!$6$a$b:90:0:99999:7:::": isLocked,
		// These accounts have no password.
		"ann:!:90::::::":  "",
		"ann:!!:90::::::": "",
		"ann:*:90::::::":  "",
		"ann:!*:90::::::": "",
		"ann::90::::::":   "",
		// These have an end date.
		"ann:!:90:::::101:": "",
		"ann:!:90:::::100:": hasExpired,
		"ann:!:90:::::0:":   hasExpired,
		"ann:!:90:::::-1:":  "",
		// These have a password that must be changed.
		"ann:$6$a$b:0:0:30:7:5::":  "",
		"ann:$6$a$b:10:0:30:7:::":  "",
		"ann:$6$a$b:65:0:30:7:5::": "",
		"ann:$6$a$b:64:0:30:7:5::": hasExpired,
	} {
		if got := closedInShadow(strings.Split(entry, ":"), day100); got != want {
			t.Errorf("%s: got %q, want %q", entry, got, want)
		}
	}
}
