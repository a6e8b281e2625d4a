package state

import (
	"testing"

	"purser/core/model"
	"purser/core/resource"
)

func TestAMeterWithoutAQueueHandsOnItsCores(t *testing.T) {
	loader, saved := NewLoader(), model.Consumer{User: "ann", Group: "staff"}
	job := &model.Job{ID: model.PlainID(1), Phase: model.Active, Spec: &model.Spec{Owner: "ann", Options: model.Options{Group: "staff", Queue: "batch"}},
		Shares: []model.Share{{Node: "n", Amounts: resource.Bundle{Cores: 4}}}}
	for _, record := range []Record{{Job: job}, {Meter: &Meter{Consumer: saved, At: 5000, CoreMillis: 70, Cores: 4}}} {
		if err := loader.Load(&record); err != nil {
			t.Fatal(err)
		}
	}
	s := loader.State()
	if old, own := s.Meters.Get(saved), s.Meters.Get(job.Spec.Consumer()); old.Cores != 0 || old.CoreMillis != 70 || own.Cores != 4 || own.At != 5000 {
		t.Errorf("the meters are %+v and %+v", old, own)
	}
}
