package model

import (
	"errors"
	"strings"
	"testing"
)

// nameInDirectory knows a local ann, and an ann of ad.example.com by several spellings.
func nameInDirectory(text string) (string, error) {
	if strings.HasSuffix(text, "@down.example.com") {
		return "", errors.New("no answer")
	}
	return map[string]string{
		"ann":                "ann",
		"ann@example.com":    "ann",
		"ann@ad.example.com": "ann@ad.example.com",
		`ad\ann`:             "ann@ad.example.com",
	}[strings.ToLower(text)], nil
}

func TestAnEntryGrantsToOneUserAndDeniesInEveryReading(t *testing.T) {
	const adAnn = "ann@ad.example.com"
	for _, c := range []struct {
		list, user, host string
		allowed          bool
	}{
		{adAnn, adAnn, "login", true},
		{adAnn, "ann", "login", false},
		{adAnn, "ann", "ad", false},
		{adAnn, "ann", "ad.example.com", false},
		{"ann", adAnn, "login", false},
		{"ann@*", adAnn, "login", false},
		{"ann@*.example.com", adAnn, "login.example.com", false},
		{adAnn + "@login", adAnn, "login", true},
		{adAnn + "@log*", adAnn, "login", true},
		{adAnn + "@login", adAnn, "head", false},
		{adAnn + "@*", "ann", "ad.example.com", false},
		{"*@login", adAnn, "login", true},
		{"*@ad.example.com", adAnn, "login", false},
		{"ann@login.example.com", "ann", "login", true},
		{"ann@example.com", "ann", "example", true},
		{"ann@example.com", "ann", "login", false},
		{"ann@down.example.com", "ann", "down", false},
		{`NT\erin`, `NT\erin`, "login", true},
		{`NT\erin@login`, `NT\erin`, "login", true},
		{"Bob", "bob", "login", false},

		{"+,-" + adAnn, adAnn, "login", false},
		{"+,-" + adAnn, "ann", "login", true},
		{"+,-" + adAnn, "ann", "ad", false},
		{"+,-ann", adAnn, "login", true},
		{"+,-" + adAnn + "@login", adAnn, "login", false},
		{"+,-" + adAnn + "@login", adAnn, "head", true},
		{"+,-Ann@AD.example.com", adAnn, "login", false},
		{`+,-AD\ann`, adAnn, "login", false},
		{`+,-AD\ann@login`, adAnn, "login", false},
		{`+,-AD\ann`, "ann", "login", true},
		{"+,-Ann", "ann", "login", false},
		{"+,-Bob", "bob", "login", true},
		{"+,-ann@down.example.com", "ann", "login", false},
		{"+,-ann@down.example.com", "bob", "login", true},
	} {
		who := Identity{User: c.user, Host: c.host, NameOf: nameInDirectory}
		if got := who.IsAllowedBy(strings.Split(c.list, ",")); got != c.allowed {
			t.Errorf("%s allows %s at %s: %v", c.list, c.user, c.host, got)
		}
	}
}

func TestAManagersEntryAlwaysEndsInAHost(t *testing.T) {
	const adAnn = "ann@ad.example.com"
	for _, c := range []struct {
		list, user string
		allowed    bool
	}{
		{adAnn + "@head", adAnn, true},
		{adAnn + "@*", adAnn, true},
		{adAnn + "@login", adAnn, false},
		{adAnn + "@head", "ann", false},
		{adAnn, adAnn, false},
		{"ann@head", adAnn, false},
		{"*@head,-" + adAnn, adAnn, false},
		{"*@head,-ANN@ad.example.com@head", adAnn, false},
	} {
		if got := AllowsUser(strings.Split(c.list, ","), c.user, "head"); got != c.allowed {
			t.Errorf("%s allows %s at head: %v", c.list, c.user, got)
		}
	}
}

func TestTheOwnersNameIsNeverSplitIntoAddresses(t *testing.T) {
	if usable, _ := (&Spec{Owner: "ann smith@ad.example.com"}).Recipients(); len(usable) > 0 {
		t.Error(usable)
	}
}
