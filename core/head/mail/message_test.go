package mail

import (
	"strings"
	"testing"

	"purser/core/model"
	"purser/core/state"
)

func TestMailIsAddressedToUsersWithDomains(t *testing.T) {
	for _, c := range []struct{ owner, mailUsers, mailDomain, want string }{
		{"Ann.Lee@ad.example.com", "", "", "Ann.Lee@ad.example.com"},
		{"Ann.Lee@ad.example.com", "", "example.org", "Ann.Lee@example.org"},
		{"ann", "bob@ad.example.com", "example.org", "bob@ad.example.com"},
		{`AD\ann`, "", "", `"AD\\ann"`},
		{`AD\ann`, "", "example.org", "ann@example.org"},
		{"ann", `AD\bob,-o\x,a\|b`, "", `"AD\\bob"`},
	} {
		live := &state.State{}
		live.Server = &model.Server{MailDomain: c.mailDomain}
		spec := &model.Spec{Owner: c.owner, Options: model.Options{MailUsers: c.mailUsers}}
		m := newMessage(&model.Mail{Job: &model.Job{Spec: spec}}, live, "")
		if got := strings.Join(m.to, ","); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
