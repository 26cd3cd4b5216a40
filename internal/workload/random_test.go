package workload

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"infersweep/internal/testenv"
	"infersweep/internal/tokenizer"
)

// must ends the test on an error: must(f())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return value
	}
}

func save(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// madeUp returns a byte-pair tokenizer of 32,000 tokens, which are bytes and
// then short runs of letters and spaces.
func madeUp(t *testing.T, template string) *tokenizer.Local {
	var tokens []string
	for b := range 256 {
		tokens = append(tokens, string([]byte{byte(b)}))
	}
	stems := []string{""}
	for i := 0; len(tokens) < 32000; i++ {
		for _, letter := range "etaoinshré" {
			stem := stems[i] + string(letter)
			if stems, tokens = append(stems, stem), append(tokens, " "+stem); len(stem) > 1 {
				tokens = append(tokens, stem)
			}
		}
	}
	var lines strings.Builder
	for rank, token := range tokens[:32000-256] { // the rest are reserved
		fmt.Fprintln(&lines, base64.StdEncoding.EncodeToString([]byte(token)), rank)
	}
	dir := t.TempDir()
	save(t, filepath.Join(dir, "tiktoken.model"), lines.String())
	save(t, filepath.Join(dir, "tokenizer_config.json"), `{"auto_map":{"AutoTokenizer":["tokenization_kimi.TikTokenTokenizer",null]}}`)
	save(t, filepath.Join(dir, "chat_template.jinja"), template)
	return must(tokenizer.Open(t.Context(), dir))(t)
}

const trimming = "[user]\n{{ messages[0].content | trim }}\n[bot]"

func TestDrawsAreNumPys(t *testing.T) {
	tok := madeUp(t, "")
	source := must(Random(t.Context(), tok, RandomSpec{Prompts: 4, InputLen: 8192, OutputLen: 1024, RangeRatio: 0.8}))(t)
	for i, want := range [][3]int{{7237, 1014, 22258}, {7112, 922, 14116}, {7769, 828, 14935}, {7388, 840, 15430}} {
		r, opening := source.Request(i), tok.Decode([]int{want[2] + i, want[2] + i + 1, want[2] + i + 2})
		if r.InputLen != want[0] || r.OutputLen != want[1] || !strings.HasPrefix(r.Text(), opening) {
			t.Errorf("request %d is %d in, %d out, %.20q; want %v, %q", i, r.InputLen, r.OutputLen, r.Text(), want, opening)
		}
	}
	// When the 1,001st request is due at 4 a second, by numpy.random.gamma.
	for burstiness, want := range map[float64]float64{1: 252.82626401, 0.3: 261.91011054, 2.5: 249.50696507} {
		next := source.Arrivals(4, burstiness)
		for range 1000 {
			next()
		}
		if got := next().Seconds(); math.Abs(got-want) > 1e-6 {
			t.Errorf("burstiness %v: %v s, want %v", burstiness, got, want)
		}
	}
	if next := source.Arrivals(math.Inf(1), 1); next()+next() != 0 {
		t.Error("an infinite rate waits")
	}
}

// plainly builds a prompt the slow way, unless that takes padding.
func plainly(tok *tokenizer.Local, ids []int) (text string, ok bool) {
	text = tok.Decode(ids)
	for range repairs {
		encoded := tok.Encode(text)
		if len(encoded) <= len(ids) {
			return text, len(encoded) == len(ids)
		}
		text = tok.Decode(encoded[:len(ids)])
	}
	return text, true
}

// checkPrompts holds every request to its length, and to the plain way's text.
func checkPrompts(t *testing.T, tok *tokenizer.Local, spec RandomSpec) {
	source := must(Random(t.Context(), tok, spec))(t).(*random)
	size, g := tok.VocabSize(), newGenerator(spec.Seed)
	prefix := g.integers(spec.PrefixLen, 0, size-1)
	inputs := g.integers(spec.Prompts, source.input.least, source.input.most)
	g.integers(spec.Prompts, source.output.least, source.output.most)
	compared, off := 0, 0
	for i, offset := range g.integers(spec.Prompts, 0, size-1) {
		for _, r := range []Request{source.Request(i), source.Request(i + spec.Prompts)} {
			if got := len(tok.Encode(r.Text())); got != r.InputLen {
				t.Fatalf("%+v: request %d claims %d tokens and has %d", spec, i, r.InputLen, got)
			}
		}
		ids := slices.Clone(prefix)
		for j := range inputs[i] {
			ids = append(ids, (offset+i+j)%size)
		}
		want, ok := plainly(tok, ids)
		if !ok {
			if !spec.Chat && source.Request(i).InputLen != len(ids) {
				off++
			}
			continue
		}
		if compared++; spec.Chat {
			want = must(tok.Chat(t.Context(), []tokenizer.Message{{Role: "user", Content: want}}))(t)
		}
		if got := source.Request(i).Text(); got != want {
			t.Fatalf("%+v: request %d is %q, want %q", spec, i, got, want)
		}
	}
	if compared == 0 || off > spec.Prompts/50 {
		t.Errorf("%+v: %d texts compared, and %d padded ones missed their length", spec, compared, off)
	}
}

func checkSpecs(t *testing.T, tok *tokenizer.Local) {
	_, err := tok.Chat(t.Context(), []tokenizer.Message{{Role: "user", Content: "a"}})
	for _, spec := range []RandomSpec{
		{Prompts: 500, InputLen: 6, RangeRatio: 0.2, Seed: 1},
		{Prompts: 300, InputLen: 200, RangeRatio: 0.8, Seed: 2, Chat: err == nil},
		{Prompts: 100, InputLen: 100, RangeRatio: 1, PrefixLen: 70, Seed: 3},
		{Prompts: 10, InputLen: 8192, RangeRatio: 0.8, Seed: 4},
	} {
		spec.OutputLen = 16
		checkPrompts(t, tok, spec)
	}
}

func TestPrompts(t *testing.T) {
	checkSpecs(t, tokenizer.Builtin())
	checkSpecs(t, madeUp(t, trimming))
}

func eachVocabulary(t *testing.T, check func(*testing.T, *tokenizer.Local)) {
	for _, dir := range testenv.Vocabularies(t) {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			check(t, must(tokenizer.Open(t.Context(), dir))(t))
		})
	}
}

func TestRealVocabularies(t *testing.T) {
	spec := RandomSpec{Prompts: 1, InputLen: 8192, OutputLen: 1, RangeRatio: 1}
	builtin := must(Random(t.Context(), tokenizer.Builtin(), spec))(t).Request(0).Text()
	eachVocabulary(t, func(t *testing.T, tok *tokenizer.Local) {
		checkSpecs(t, tok)
		checkServer(t, tok, vllm)
		if n := len(tok.Encode(builtin)); n < spec.InputLen || n > spec.InputLen*101/100 {
			t.Errorf("a built-in prompt of %d tokens has %d here", spec.InputLen, n)
		}
	})
}

func TestRequestsBeyondThePlanNeverRepeat(t *testing.T) {
	// More requests than places to start from.
	tok := madeUp(t, "")
	opening := func(r Request) [16]int { return [16]int(tok.Encode(r.Text())) }
	source := must(Random(t.Context(), tok, RandomSpec{Prompts: 1, InputLen: 30, OutputLen: 9, RangeRatio: 0.8}))(t)
	openings := map[[16]int]int{}
	for i := range 40000 {
		r := source.Request(i)
		if j, seen := openings[opening(r)]; seen || r.OutputLen < 7 || r.OutputLen > 9 {
			t.Fatalf("request %d opens like %d, or asks for %d tokens", i, j, r.OutputLen)
		}
		openings[opening(r)] = i
	}
	if openings[opening(source.Request(777))] != 777 {
		t.Error("a request changed")
	}
}

func TestNoRequestIsForNoTokens(t *testing.T) {
	source := must(Random(t.Context(), madeUp(t, ""), RandomSpec{Prompts: 50, InputLen: 1, OutputLen: 1, RangeRatio: 0.8}))(t)
	for i := range 100 {
		if r := source.Request(i); r.OutputLen != 1 || r.Text() == "" {
			t.Fatalf("request %d asks for %d tokens after %q", i, r.OutputLen, r.Text())
		}
	}
}

func TestPromptsShareTheirText(t *testing.T) {
	tok := madeUp(t, trimming)
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	source := must(Random(t.Context(), tok, RandomSpec{Prompts: 10000, InputLen: 8192, OutputLen: 1, RangeRatio: 1, PrefixLen: 1000, Chat: true}))(t)
	runtime.GC()
	runtime.ReadMemStats(&after)
	if each := (int(after.HeapAlloc) - int(before.HeapAlloc)) / source.Len(); each > 2000 {
		t.Errorf("a prompt of %d bytes keeps %d", len(source.Request(0).Text()), each)
	}
}

func TestRandomRefuses(t *testing.T) {
	tok := madeUp(t, "{{ messages[0].content | upper }}")
	for want, spec := range map[string]RandomSpec{
		"number of prompts is 0":     {InputLen: 9, OutputLen: 9},
		"input length is -1":         {Prompts: 1, InputLen: -1, OutputLen: 9},
		"output length is 100000000": {Prompts: 1, InputLen: 9, OutputLen: 1e8},
		"range ratio is 1.5":         {Prompts: 1, InputLen: 9, OutputLen: 9, RangeRatio: 1.5},
		"range ratio is NaN":         {Prompts: 1, InputLen: 9, OutputLen: 9, RangeRatio: math.NaN()},
		"does more to a message":     {Prompts: 1, InputLen: 9, OutputLen: 9, Chat: true},
	} {
		if _, err := Random(t.Context(), tok, spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	spec := RandomSpec{Prompts: 1, InputLen: 3, OutputLen: 1, Chat: true}
	if _, err := Random(t.Context(), tokenizer.Builtin(), spec); err == nil || !strings.Contains(err.Error(), "template takes 3 tokens") {
		t.Errorf("got %v for a template that fills the prompt", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Random(ctx, tok, RandomSpec{Prompts: 1, InputLen: 9, OutputLen: 9}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
}

// BenchmarkRandom loads a tokenizer and builds prompts of up to 8,192 tokens.
func BenchmarkRandom(b *testing.B) {
	for _, dir := range testenv.Vocabularies(b) {
		for _, n := range []int{1000, 163840} {
			b.Run(fmt.Sprintf("%s/%d", filepath.Base(dir), n), func(b *testing.B) {
				for b.Loop() {
					tok := must(tokenizer.Open(b.Context(), dir))(b)
					must(Random(b.Context(), tok, RandomSpec{Prompts: n, InputLen: 8192, OutputLen: 1024, RangeRatio: 0.8}))(b)
				}
			})
		}
	}
}
