package workload

import (
	"bytes"
	"compress/gzip"
	"context"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"infersweep/internal/tokenizer"
)

const ownPrompts = `{"prompt": " the café", "output_tokens": 5}
{"id": 2, "prompt": " of\n", "output_tokens": null}
{"prompt": " and", "output_tokens": 7.0}
`

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write([]byte(text)))(t)
	w.Close()
	return packed.String()
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	want := []Request{{[]string{" the café"}, 7, 5}, {[]string{" of\n"}, 2, 9}, {[]string{" and"}, 1, 7}}
	for name, content := range map[string]string{
		"plain":     ownPrompts,
		"unended":   strings.TrimSpace(ownPrompts),
		"windows":   "\ufeff" + strings.ReplaceAll(ownPrompts, "\n", "\r\n \r\n"),
		"cr":        strings.ReplaceAll(ownPrompts, "\n", "\r"),
		"utf-16":    must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(ownPrompts))(t),
		"packed.gz": gzipped(t, ownPrompts),
	} {
		spec := FileSpec{Path: save(t, filepath.Join(t.TempDir(), name), content), OutputLen: 9}
		source := must(File(t.Context(), tokenizer.Builtin(), spec))(t)
		if source.Len() != len(want) || source.Cap() != len(want) {
			t.Fatalf("%s: %d planned of %d", name, source.Len(), source.Cap())
		}
		for i := range want {
			if got := source.Request(i); !reflect.DeepEqual(got, want[i]) {
				t.Errorf("%s: got %+v, want %+v", name, got, want[i])
			}
		}
	}
}

// countedTokenizer notes how many texts it has counted.
type countedTokenizer struct {
	tokenizer.Tokenizer
	calls atomic.Int32
}

func (c *countedTokenizer) Count(ctx context.Context, text string) (int, error) {
	c.calls.Add(1)
	return c.Tokenizer.Count(ctx, text)
}

func TestFileCountsOnlyThePromptsWanted(t *testing.T) {
	tok := &countedTokenizer{Tokenizer: tokenizer.Builtin()}
	spec := FileSpec{Path: save(t, filepath.Join(t.TempDir(), "p"), ownPrompts), Prompts: 2, OutputLen: 9}
	if source := must(File(t.Context(), tok, spec))(t); source.Cap() != 2 || tok.calls.Load() != 2 {
		t.Errorf("%d prompts after %d counts", source.Cap(), tok.calls.Load())
	}
}

func TestFileWithTemplate(t *testing.T) {
	spec := FileSpec{Path: save(t, filepath.Join(t.TempDir(), "p"), ownPrompts), Prompts: 1000, OutputLen: 9, Chat: true}
	source := must(File(t.Context(), tokenizer.Builtin(), spec))(t)
	if r := source.Request(2); source.Len() != 3 || r.Text() != "<|user|> and<|end|><|assistant|>" || r.InputLen != 4 {
		t.Errorf("got %+v of %d", r, source.Len())
	}
}

func TestFileErrorsNameThePlace(t *testing.T) {
	packed := gzipped(t, ownPrompts)
	for _, c := range []struct{ name, content, want string }{
		{"p", "\n \n", "p: it holds no prompts"},
		{"p", ownPrompts + "\n" + `{"prompt": "a"`, "p:5: unexpected end"},
		{"p", `[{"prompt": "a"}]`, "p:1: each line must be one JSON object"},
		{"p", `{"text": "a"}`, `p:1: "prompt" is missing`},
		{"p", `{"prompt": "a", "max_tokens": 5}`, `p:1: the answer's length must be called "output_tokens"`},
		{"p", `{"prompt": "a", "expected_output_len": 5}`, `must be called "output_tokens"`},
		{"p", `{"prompt": [1, 2]}`, "not a string"},
		{"p", `{"prompt": "a", "output_tokens": 0}`, `p:1: "output_tokens" is 0`},
		{"p", `{"prompt": "a", "output_tokens": 1.5}`, "whole number"},
		{"p", `{"prompt": "a", "output_tokens": "many"}`, `is "many"`},
		{"p", "{\"prompt\": \"caf\xe9\"}", "p:1: the text is not UTF-8"},
		{"p", "\ufeff{\"prompt\": \"caf\xe9\"}", "p:1: the text is not UTF-8"},
		{"p", strings.Repeat("x", maxLine+1), "p:1: the line is longer than 64 MiB"},
		{"p.gz", ownPrompts, "p.gz: gzip: invalid header"},
		{"p.gz", packed[:len(packed)-20], "unexpected EOF"},
	} {
		spec := FileSpec{Path: save(t, filepath.Join(t.TempDir(), c.name), c.content), OutputLen: 9}
		if _, err := File(t.Context(), tokenizer.Builtin(), spec); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.content, err, c.want)
		}
	}
}
