package pbstext

import (
	"slices"
	"testing"

	"purser/core/model"
)

func TestDirectivesKeepNamesWithDomainsWhole(t *testing.T) {
	const script = `#PBS -u ann@ad.example.com@head,ann@ad.example.com@login -W group_list="domain users@ad.example.com"
#PBS -S /home/ann@ad.example.com/bin/zsh -M 'AD\ann'
#PBS -W stagein=/home/ann@ad.example.com/in@head:/data/ann@ad.example.com/a:b,ann@ad.example.com@:out
`
	var q Qsub
	if err := q.ReadDirectives([]byte(script), "#PBS"); err != nil {
		t.Fatal(err)
	}
	got := []string{q.User, q.Group, q.Shell, q.MailUsers}
	want := []string{
		"ann@ad.example.com@head", "domain users@ad.example.com", "/home/ann@ad.example.com/bin/zsh", `AD\ann`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	stages := []model.Stage{
		{Local: "/home/ann@ad.example.com/in", Host: "head", Remote: "/data/ann@ad.example.com/a:b"},
		{Local: "ann@ad.example.com", Remote: "out"},
	}
	if !slices.Equal(q.StageIn, stages) {
		t.Errorf("got %q, want %q", q.StageIn, stages)
	}
	if err := q.ReadDirectives([]byte("#PBS -S /bin/sh@node01\n"), "#PBS"); err == nil {
		t.Error("a shell for one host was accepted")
	}
}
