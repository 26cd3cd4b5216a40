package sim

import (
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gonum.org/v1/gonum/stat"
)

// numbered is a request whose prompt counts up from first.
func numbered(first, length int) string {
	ids := make([]int, length)
	for i := range ids {
		ids[i] = first + i
	}
	prompt, _ := json.Marshal(ids)
	return fmt.Sprintf(`{"prompt":%s,"max_tokens":1}`, prompt)
}

func cached(tokens int) string { return fmt.Sprintf(`"cached_tokens":%d}`, tokens) }

func TestPrefixCacheHitsWholeBlocksUntilReset(t *testing.T) {
	worker := serve(t, Config{}).URL
	url := serve(t, Config{Role: Router, Workers: []string{worker}}).URL
	ask(t, url+"/v1/completions", numbered(0, 40), 200, cached(0))
	ask(t, url+"/v1/completions", numbered(0, 60), 200, cached(32))
	ask(t, url+"/v1/completions", numbered(0, 32), 200, cached(16))
	ask(t, url+"/v1/completions", numbered(16, 40), 200, cached(0))
	ask(t, worker+"/metrics", "", 200, `vllm:prefix_cache_hits_total{engine="0",model_name="m"} 48`+"\n",
		`vllm:prefix_cache_queries_total{engine="0",model_name="m"} 172`+"\n")
	ask(t, url+resetPath, "{}", 200)
	ask(t, url+"/v1/completions", numbered(0, 40), 200, cached(0))
}

func TestPrefixCacheSizes(t *testing.T) {
	for _, c := range []struct {
		cfg  Config
		want int
	}{
		{Config{CacheTokens: 80}, 32}, // the second prompt evicted the first one's end
		{Config{CacheTokens: 80, PrefixTokens: Endless}, 48},
		{Config{PrefixTokens: 48}, 0},
		{Config{NoPrefixCache: true}, 0},
	} {
		url := serve(t, c.cfg).URL + "/v1/completions"
		ask(t, url, numbered(0, 50), 200)
		ask(t, url, numbered(100, 50), 200)
		ask(t, url, numbered(0, 50), 200, cached(c.want))
	}
}

func TestAHitSkipsPrefill(t *testing.T) {
	b, blocks := testBatch(Config{}), hashBlocks(make([]int, 8000))
	var took [2]time.Duration
	for i := range took {
		b.add(&sequence{prompt: 8000, output: 1, blocks: blocks})
		took[i], _ = b.step(time.Time{}, nil)
	}
	if took[1] > took[0]/10 {
		t.Errorf("a prompt took %v, and then %v from the cache", took[0], took[1])
	}
}

func TestSpeculationSendsSeveralTokensInAChunk(t *testing.T) {
	url := serve(t, Config{Speculation: Speculation{Tokens: 3, Acceptance: 2.5}}).URL
	reply, _ := ask(t, url+"/v1/completions", `{"prompt":[1],"max_tokens":51,"stream":true}`, 200)
	if chunks, tokens := strings.Count(reply, `"text"`), strings.Count(reply, tokenText); chunks != 21 || tokens != 51 {
		t.Errorf("%d tokens in %d chunks, want 51 in 21", tokens, chunks)
	}
	ask(t, url+"/metrics", "", 200, `num_drafts_total{engine="0",model_name="m"} 20`, `num_draft_tokens_total{engine="0",model_name="m"} 60`,
		`num_accepted_tokens_total{engine="0",model_name="m"} 30`, `position="1"} 10`, `generation_tokens_total{engine="0",model_name="m"} 51`)
}

func TestNoiseIsSeededAndOfTheSizeAskedFor(t *testing.T) {
	spells := func(seed uint64) (seconds []float64) {
		b := testBatch(Config{Noise: 0.03, Seed: seed})
		for i := range 1000 {
			b.add(&sequence{prompt: 100, output: 1})
			took, _ := b.step(time.Time{}.Add(time.Duration(i)*time.Second), nil)
			seconds = append(seconds, took.Seconds())
		}
		return seconds
	}
	mean, deviation := stat.MeanStdDev(spells(1), nil)
	if math.Abs(deviation/mean-0.03) > 0.003 || stat.Mean(spells(1), nil) != mean || stat.Mean(spells(2), nil) == mean {
		t.Errorf("noise is %.4f, or does not follow the seed", deviation/mean)
	}
}

func TestNotHealthyUntilStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := Handler(t.Context(), Config{Profile: testProfile(1), StartupTime: time.Minute})
		for _, want := range []int{503, 503, 200} {
			reply := httptest.NewRecorder()
			if h.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/health", nil)); reply.Code != want {
				t.Errorf("status %d, want %d", reply.Code, want)
			}
			time.Sleep(31 * time.Second)
		}
	})
}

func TestEveryNthRequestFails(t *testing.T) {
	url := serve(t, Config{Faults: Faults{ErrorEvery: 2}}).URL + "/v1/completions"
	for _, status := range []int{200, 500, 200, 500} {
		ask(t, url, numbered(0, 1), status)
	}
}

func TestFaultsEndTheServer(t *testing.T) {
	for want, faults := range map[string]Faults{
		"CUDA out of memory": {OOMAbove: 2}, "died after 2 requests": {CrashAfter: 2}, "no such flag": {FailStart: "no such flag"},
	} {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		for range 3 {
			go func() {
				body := strings.NewReader(`{"prompt":[1],"max_tokens":90000}`)
				if resp, err := http.Post("http://"+ln.Addr().String()+"/v1/completions", "application/json", body); err == nil {
					resp.Body.Close()
				}
			}()
		}
		cfg := Config{Profile: testProfile(1), MaxModelLen: 1 << 20, MaxSequences: 8, MaxBatchedTokens: 64, Faults: faults}
		if err := Serve(t.Context(), ln, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v ended with %v, want %q", faults, err, want)
		}
	}
}
