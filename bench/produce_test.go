package main

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

func TestLoadedTopicHoldsTheEvents(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	kafka, err := connect(cluster.ListenAddrs()[0])
	if err != nil {
		t.Fatal(err)
	}
	defer kafka.client.Close()

	for _, small := range []topic{
		{workload.Totals(workload.Flat, 600).Load, layout{3, 3, "lz4", 100}},
		{workload.Q5(601).Load, layout{3, 2, "none", 2}},
	} {
		for range 2 { // the second call must add nothing
			if err := kafka.ensureLoaded(t.Context(), small); err != nil {
				t.Fatal(err)
			}
		}
		var got, want []string
		used := map[int32]bool{}
		if err := kafka.readAll(t.Context(), small.name(), func(r *kgo.Record) error {
			got = append(got, string(r.Key)+string(r.Value))
			used[r.Partition] = true
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		for r := range small.Records() {
			want = append(want, string(r.Key)+string(r.Value))
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) || len(used) != small.used {
			t.Errorf("%s holds %d events in %d partitions, which are not the load's %d", small.name(), len(got), len(used), len(want))
		}
	}
}
