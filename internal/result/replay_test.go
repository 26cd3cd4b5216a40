package result

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"infersweep/internal/load"
)

func TestAggregateOfAReplay(t *testing.T) {
	at := func(seconds float64) time.Time { return time.Unix(1000, int64(seconds*1e9)) }
	var tally ReplayTally
	tally.Add(Exchange{Warmup: true, Record: &load.Record{Failure: &load.Failure{Cause: "cut"}}})
	for _, e := range []Exchange{
		{Record: &load.Record{Sent: at(0), First: at(0.5), FirstText: at(1), LastText: at(2), End: at(3)}, Input: 100, Output: 11, Hits: 1, Blocks: 4},
		{Record: &load.Record{Sent: at(1), FirstText: at(4), LastText: at(7), End: at(7)}, Input: 200, Output: 11, Hits: 2, Blocks: 2},
		{Record: &load.Record{Sent: at(6), First: at(8), Last: at(8), End: at(8)}, Input: 77, Output: 1},
	} {
		e.Due = e.Sent
		tally.Add(e)
	}
	figures := tally.Replay(ServerMetrics{})
	figures.Status = OK
	r := NewReplayed(Labels{Conc: 2, Topology: Topology{Multinode: true, Prefill: Role{GPUs: 1}, Decode: Role{GPUs: 4}}}, figures)
	r.ForcedAcceptance = 2.5
	data, err := json.Marshal(Aggregate(r))
	for _, want := range []string{
		`"scenario_type":"agentic-coding"`, `"num_requests_total":4`, `"records_dropped_total":1,"records_warmup_dropped":1,"records_error_dropped":1,"error_categories":{"cut":1}`,
		`"ttft":{"mean":2,"p50":2,"p75":2.5,"p90":2.8,"p95":2.9,"std":0.8165}`, `"intvty":{"mean":5,"p50":5,"p75":4,"p90":3.57143,"p95":3.44828,"std":3.33333}`,
		`"full_response_intvty":{"mean":4,`, `"duration_seconds":8,"per_gpu":{"input_tput_tps":9.425,"output_tput_tps":0.575,"total_tput_tps":10}`,
		`"qps":{"mean":0.4,`, `"samples":5`, `"theoretical_cache_hit_rate":0.5`, `"prompt_total":377`, `"golden_acceptance_length":2.5`, `"realized_acceptance_length":null`,
	} {
		if !strings.Contains(string(data), want) {
			t.Errorf("no %s in %s, %v", want, data, err)
		}
	}
	if r.Metrics[MedianIntvty] != 4 || r.Metrics[TputPerGPU] != 10 || !r.Series().Agentic() {
		t.Errorf("the stored figures are %v", r.Metrics)
	}
}
