package sim

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// counters are a batch's totals since it began.
type counters struct {
	prompt, generated int // tokens
	queried, hit      int // tokens looked up in the prefix cache
	finished, drafts  int
	acceptedAt        []int // by position in the draft
}

// exposition is a page of metrics in Prometheus's text format.
type exposition struct {
	strings.Builder
	labels string // of every series
}

// series is a metric's value under further labels, each led by a comma.
type series struct {
	labels string
	value  float64
}

func (e *exposition) family(name, kind string, all ...series) {
	fmt.Fprintf(e, "# TYPE vllm:%s %s\n", name, kind)
	for _, s := range all {
		fmt.Fprintf(e, "vllm:%s{%s%s} %s\n", name, e.labels, s.labels, strconv.FormatFloat(s.value, 'f', -1, 64))
	}
}

func (e *exposition) gauge(name string, value float64) { e.family(name, "gauge", series{value: value}) }

func (e *exposition) counter(name string, value int) {
	e.family(name+"_total", "counter", series{value: float64(value)})
}

// metrics answers under vLLM's names.
func (w *worker) metrics(rw http.ResponseWriter, _ *http.Request) {
	model := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(w.Model)
	page := exposition{labels: `engine="0",model_name="` + model + `"`}
	w.engine.mu.Lock()
	w.engine.batch.expose(&page)
	w.engine.mu.Unlock()
	fmt.Fprintf(&page, "# TYPE process_start_time_seconds gauge\nprocess_start_time_seconds %.3f\n", float64(w.began.UnixMilli())/1000)
	rw.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	fmt.Fprint(rw, page.String())
}

func (b *batch) expose(page *exposition) {
	c := b.counters
	page.gauge("num_requests_running", float64(len(b.running)))
	page.gauge("num_requests_waiting", float64(len(b.waiting)))
	page.gauge("kv_cache_usage_perc", 1-float64(b.freeCache)/float64(b.cacheTokens()))
	page.counter("num_preemptions", 0)
	page.counter("prompt_tokens", c.prompt)
	page.counter("generation_tokens", c.generated)
	page.counter("prefix_cache_queries", c.queried)
	page.counter("prefix_cache_hits", c.hit)
	page.family("request_success_total", "counter", series{`,finished_reason="length"`, float64(c.finished)})
	if b.Speculation.Tokens == 0 {
		return
	}
	accepted, byPosition := 0, make([]series, len(c.acceptedAt))
	for position, count := range c.acceptedAt {
		accepted += count
		byPosition[position] = series{fmt.Sprintf(`,position="%d"`, position), float64(count)}
	}
	page.counter("spec_decode_num_drafts", c.drafts)
	page.counter("spec_decode_num_draft_tokens", c.drafts*b.Speculation.Tokens)
	page.counter("spec_decode_num_accepted_tokens", accepted)
	page.family("spec_decode_num_accepted_tokens_per_pos_total", "counter", byPosition...)
}
