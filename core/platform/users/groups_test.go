package users

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// fakeNSS is getent and id for a directory that, like nslcd, finds nothing while the file "down" exists. It logs each
// group that it is asked for.
const fakeNSS = `#!/bin/sh
cd "$(dirname "$0")"
[ "$1" = -G ] && { [ ! -e down ] && echo 7001 7002 7003; exit; }
[ -e down ] && exit 2
[ "$2" = passwd ] && echo 'directory-user:*:7001:7001::/:/bin/sh' && exit
shift 2
for key; do
	echo "$key" >>asked
	case $key in
	7001) echo "big:*:7001:$(seq -s , 1000)" ;;
	7002 | small) echo small:*:7002: ;;
	*) status=2 ;;
	esac
done
exit $status
`

func installFakeNSS(t *testing.T) (dir string) {
	dir = t.TempDir()
	for _, name := range []string{"getent", "id"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(fakeNSS), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return dir
}

func TestAGroupThatVanishesWithItsUserIsNotTakenToBeUnknown(t *testing.T) {
	dir := installFakeNSS(t)
	var directory Directory
	account, err := directory.ByName("directory-user")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := directory.GroupOf(account, "unknown"); !HasProblem(err, BadGroup) {
		t.Errorf("an unknown group gave %v", err)
	}
	if err := os.WriteFile(filepath.Join(dir, "down"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"small", ""} {
		if group, err := directory.GroupOf(account, name); !HasProblem(err, NoAnswer) {
			t.Errorf("group %q gave %v and %v", name, group, err)
		}
	}
}

func TestABigGroupIsAskedForOnceADay(t *testing.T) {
	dir := installFakeNSS(t)
	synctest.Test(t, func(t *testing.T) {
		var directory Directory
		for _, pause := range []time.Duration{0, time.Hour, bigGroupLife} {
			time.Sleep(pause)
			names, err := directory.GroupNames("directory-user")
			if !slices.Equal(names, []string{"big", "small", "7003"}) {
				t.Fatalf("got %q and %v", names, err)
			}
		}
	})
	asked, err := os.ReadFile(filepath.Join(dir, "asked"))
	if strings.Count(string(asked), "7001") != 2 || strings.Count(string(asked), "7002") != 3 {
		t.Errorf("asked for %q, %v", asked, err)
	}
}
