package pbstext

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"
	"time"

	"purser/core/model"
	"purser/core/model/resource"
)

// readScript reads a script's directives and finishes the options, as qsub does.
func readScript(script []byte) (Qsub, error) {
	q := Qsub{Now: time.Unix(1_900_000_000, 0)}
	script, err := Clean(script)
	if err != nil {
		return q, err
	}
	if err := q.ReadDirectives(script, "#PBS"); err != nil {
		return q, err
	}
	err = q.Finish()
	return q, err
}

// FuzzDirectives checks that a script gives the same options, or the same error, when it is saved on Windows.
func FuzzDirectives(f *testing.F) {
	for _, seed := range []string{
		"-l nodes=2:ppn=4,mem=1.5gb # comment",
		`-v A="x,y",B -F 'a "b c"'`,
		"-W depend=afterok:1:2[][3],on:2 -W stagein=a@h:b",
		"–N “x” \\\n -a 0930.15",
		"-W x='GRES:a+1%b@2;HOSTLIST:a+b;FLAGS:ADVRES:r'",
		"-L tasks=2:lprocs=all:place=node:swap=4gb",
		"-J 1-9:2 -W max_run_subjobs=2",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		script := append([]byte("#!/bin/sh\n#PBS "), text...)
		clean, err := readScript(script)
		if bytes.Contains(text, []byte("\r")) {
			return
		}
		withCRLF := bytes.ReplaceAll(script, []byte("\n"), []byte("\r\n"))
		windows, windowsErr := readScript(append([]byte("\ufeff"), withCRLF...))
		if fmt.Sprint(err) != fmt.Sprint(windowsErr) || !reflect.DeepEqual(clean, windows) {
			t.Errorf("%+v, %v; from Windows %+v, %v", clean, err, windows, windowsErr)
		}
	})
}

// FuzzResources checks that a printed value parses back to the same amount, and that a request's totals do not
// overflow.
func FuzzResources(f *testing.F) {
	for _, seed := range []string{
		"nodes=2:ppn=4:fast+n1:gpus=2:shared,mem=1.5gb",
		"select=2:ncpus=4:mem=1tb:mpiprocs=2,place=scatter:excl",
		"procs=7,ngpus=3,pmem=4GiB",
		"walltime=1-2:3:4.5,cput=2h",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var q Qsub
		var list resource.List
		if q.Apply([]Option{{'l', text}}) != nil {
			return
		}
		for _, item := range q.ResourceTexts() {
			value, err := resource.Catalog{}.Parse(item.Name, item.Value)
			if err != nil {
				return
			}
			if again, err := value.Type.Parse(value.Name, value.Text); err != nil || again.Amount != value.Amount {
				t.Fatalf("%+v reads back as %+v, %v", value, again, err)
			}
			list = list.With(value)
		}
		request, err := resource.Catalog{}.Build(list, false)
		if err != nil {
			return
		}
		if total := request.Total(); total.Cores < request.Pieces() || total.Mem < 0 || total.GPUs < 0 {
			t.Errorf("%+v adds up to %+v", request, total)
		}
	})
}

func FuzzJobIds(f *testing.F) {
	for _, seed := range []string{"12", "12[].head@head", "12[3].head", "12[3-7:2].head", "1[1,5-9]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ref, members, err := model.ParseMembers(text)
		if err != nil {
			return
		}
		if again, err := model.ParseJobRef(ref.String()); err != nil || again.ID != ref.ID {
			t.Fatalf("%v reads back as %v, %v", ref, again, err)
		}
		if members != nil {
			if indices, err := members.Indices(); err == nil && indices.Len() != members.Progress.Total {
				t.Errorf("%d members have the indices %s", members.Progress.Total, indices)
			}
		}
	})
}
