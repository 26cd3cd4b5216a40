package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"infersweep/internal/result"
)

// benchServer returns the arguments of a bench against a server that streams two
// tokens, unless instead answers request n itself.
func benchServer(t *testing.T, instead func(n int32, w http.ResponseWriter, r *http.Request) bool, flags string) []string {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if instead == nil || !instead(requests.Add(1), w, r) {
			fmt.Fprint(w, strings.Repeat(`data: {"choices":[{"text":"a"}],"usage":{"completion_tokens":2}}`+"\n\n", 2), "data: [DONE]\n\n")
		}
	}))
	t.Cleanup(server.Close)
	t.Chdir(t.TempDir())
	return strings.Fields("bench --model made-up/toy --tokenizer builtin --base-url " + server.URL + " " + flags)
}

func readBenchFile(t *testing.T, pattern string) (b result.Bench, text string) {
	t.Helper()
	names, _ := filepath.Glob(pattern)
	if len(names) != 1 {
		t.Fatalf("%d files match %s", len(names), pattern)
	}
	data, err := os.ReadFile(names[0])
	if err == nil {
		err = json.Unmarshal(data, &b)
	}
	if err != nil {
		t.Fatal(err)
	}
	return b, string(data)
}

func TestBenchTakesARecipesCommandLine(t *testing.T) {
	got := invoke(t, benchServer(t, nil, `--backend vllm --dataset-name random --random-input-len 128 --random-output-len 8
		--random-range-ratio 0.8 --num-prompts 20 --max-concurrency 2 --request-rate inf --ignore-eos --save-result --num-warmups 4
		--percentile-metrics ttft,e2el --metric-percentiles 75,99.9 --result-dir out/new --use-chat-template --dsv4 --trust-remote-code
		--tokenizer-mode deepseek_v4 --random_num_workers 2 --metadata tp=8 note=a=b --goodput ttft:60000 tpot:60000`)...).expect(t, exitDone)
	b, text := readBenchFile(t, "out/new/vllm-infqps-concurrency2-toy-*-*.json")
	_, hasTPOT := b.Stat("mean", result.LatencyTPOT)
	if _, ok := b.Stat("p99.9", result.LatencyE2EL); !ok || hasTPOT || b.Completed != 20 || *b.RequestGoodput != b.RequestThroughput ||
		!strings.Contains(text, `"num_prompts":20,"tp":"8","note":"a=b","request_rate":"inf"`) || strings.Contains(text, `"ttfts"`) {
		t.Errorf("unexpected result: %s", text)
	}
	if !strings.Contains(got.stdout, "Successful requests:                     20\n") || !strings.Contains(got.stdout, "P75 TTFT (ms):") {
		t.Errorf("unexpected report:\n%s", got.stdout)
	}
}

func TestBenchTakesSABenchsCommandLine(t *testing.T) {
	got := invoke(t, benchServer(t, nil, `--backend dynamo --endpoint /v1/completions --disable-tqdm --num-prompts 5 --request-rate 250
		--reuse-http-connections --use-chat-template --custom-tokenizer sa_bench_tokenizers.vllm_deepseek_v4.VLLMDeepseekV4Tokenizer
		--save-result --format json`)...).expect(t, exitDone)
	b, text := readBenchFile(t, "dynamo-250.0qps-toy-*.json")
	if b.PeakOutputThroughput == nil || b.MaxConcurrency != nil || !strings.Contains(text, `"request_goodput":null`) ||
		!strings.Contains(text, `"request_rate":250.0,"burstiness":1.0,`) || !json.Valid([]byte(got.stdout)) {
		t.Errorf("file: %s\nstandard output: %s", text, got.stdout)
	}
}

func TestBenchThinksAsEachUpstreamClientDoes(t *testing.T) {
	const sglang = "--custom-tokenizer sa_bench_tokenizers.sglang_deepseek_v4.SGLangDeepseekV4Tokenizer"
	for _, c := range []struct{ flags, variable, want string }{
		{"--dsv4 --tokenizer-mode deepseek_v4", "", "｜><think>"},
		{"--tokenizer-mode deepseek_v4", "1", "｜></think>"},
		{"--custom-tokenizer sa_bench_tokenizers.vllm_deepseek_v4.VLLMDeepseekV4Tokenizer", "1", "｜></think>"},
		{sglang, "0", "｜></think>"},
		{sglang, "True", "｜><think>"},
	} {
		t.Setenv("SGLANG_DEFAULT_THINKING", c.variable)
		invoke(t, benchServer(t, func(_ int32, _ http.ResponseWriter, r *http.Request) bool {
			if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), c.want+`"`) {
				t.Errorf("%+v sent %s", c, body)
			}
			return false
		}, "--num-prompts 1 --random-input-len 100 --use-chat-template "+c.flags)...).expect(t, exitDone)
	}
}

func TestBenchRefusesBadFlagsBeforeSending(t *testing.T) {
	noRequest := func(int32, http.ResponseWriter, *http.Request) bool {
		t.Error("a request was sent")
		return false
	}
	for flags, want := range map[string]string{
		"--backend tgi":                   `"tgi" is not supported`,
		"--backend tensorrt-llm":          `"tensorrt-llm" is not supported`,
		"--backend deepspeed-mii":         `"deepspeed-mii" is not supported`,
		"--endpoint /v1/chat/completions": "does not fit --backend vllm",
		"--dataset-name sharegpt":         "random",
		"--dsv4":                          "needs --use-chat-template",
		"--num-prompts 0":                 "--num-prompts",
		"--request-rate nan":              "--request-rate",
		"--random-range-ratio 1.2":        "--random-range-ratio",
		"--duration 10":                   "--duration needs",
		"--duration soon":                 "90s",
		"--goodput itl:5":                 "ttft, tpot or e2el",
		"--goodput ttft":                  "METRIC:MILLISECONDS",
		"--metadata duration=1":           "the result itself uses",
		"--metric-percentiles 50,101":     "0 to 100",
		"--custom-tokenizer my.Class":     "Python code",
		"--random-input-len 99999999999":  "--random-input-len must be from 1 to",
		"--max-concurrency 9999999999999": "--max-concurrency must be from",
		"--slow-down-server worker:30000": "--slow-down-server: ",
		"--goodput ttft:1 ttft:2":         "twice",
		"--metadata =1":                   "without a key",
		"--base-url localhost:8000":       "http://HOST:PORT",
	} {
		invoke(t, benchServer(t, noRequest, flags)...).expect(t, exitUsage, want)
	}
	invoke(t, benchServer(t, noRequest, "--save-result --result-dir "+os.DevNull)...).expect(t, exitNotRun, "cannot save the result")
}

func TestBenchSavesAFailedMeasurementAndExitsWith1(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-hidden")
	everyTenth := func(n int32, w http.ResponseWriter, r *http.Request) bool {
		if n%10 == 0 {
			http.Error(w, "bad "+r.Header.Get("Authorization"), http.StatusInternalServerError)
		}
		return n%10 == 0
	}
	invoke(t, benchServer(t, everyTenth, "--num-prompts 20 --result-filename r.json")...).
		expect(t, exitFindings, "2 of 20 requests", "2 http-500: HTTP 500 Internal Server Error: bad Bearer [redacted]")
	if b, text := readBenchFile(t, "r.json"); !b.Failed() || b.Completed != 18 {
		t.Errorf("unexpected result: %s", text)
	}
}

func TestBenchWritesAPartialResultOnCtrlC(t *testing.T) {
	self, _ := os.Executable()
	hanging := make(chan struct{})
	args := benchServer(t, func(n int32, _ http.ResponseWriter, r *http.Request) bool {
		if n == 4 {
			close(hanging)
			<-r.Context().Done()
		}
		return false
	}, "--max-concurrency 1 --save-result --result-filename r.json")
	cmd := exec.CommandContext(t.Context(), self, args...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	<-hanging
	_ = cmd.Process.Signal(os.Interrupt)
	_ = cmd.Wait()
	if b, text := readBenchFile(t, "r.json"); cmd.ProcessState.ExitCode() != exitFindings || b.Completed != 3 || !b.Failed() || !b.Marks().Has(result.MarkPartial) {
		t.Errorf("%v: %s", cmd.ProcessState, text)
	}
}

func TestBenchInterruptedWhileBuildingPrompts(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var stderr strings.Builder
	if status := Run(ctx, benchServer(t, nil, ""), io.Discard, &stderr); status != exitNotRun || !strings.Contains(stderr.String(), "before anything was measured") {
		t.Errorf("status %d: %s", status, &stderr)
	}
}

func TestBenchUnderALowOpenFileLimit(t *testing.T) {
	self, _ := os.Executable()
	for _, c := range []struct{ limit, flags, want string }{
		{"-Sn", "--num-prompts 200", "Successful requests:                     200"},
		{"-n", "--num-prompts 200", "open-file limit is 64"},
		{"-n", "--num-prompts 50 --request-rate 100", "Successful requests:                     50"},
	} {
		args := append([]string{"-c", "ulimit " + c.limit + ` 64 && exec "$@"`, "sh", self}, benchServer(t, nil, c.flags)...)
		if out, _ := exec.Command("sh", args...).CombinedOutput(); !strings.Contains(string(out), c.want) {
			t.Errorf("%+v: %s", c, out)
		}
	}
}
